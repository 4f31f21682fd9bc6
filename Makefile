.PHONY: docs bench fuzz demo demo-live test test-all test-kills lint system

# One build for every target, so that the second command reuses the first one's.
BUILD = cargo build --locked --bins --examples

demo: system
	$(BUILD)
	cargo run --locked --quiet --example demo

demo-live: system
	$(BUILD)
	cargo run --locked --quiet --example demo -- --live

test: system
	cargo test --locked

# Adds the tests that need real runners, package registries, PostgreSQL and SeaweedFS.
test-all: test
	.ci/install-system --all
	.ci/install-runners
	cargo test --locked --test it -- --ignored --skip random_moments

# Where its kills land differs from run to run, so it is not among the checks of a change.
test-kills: system
	cargo test --locked --test it -- --ignored --nocapture random_moments

# The property tests on new cases, for FUZZ_SECONDS.
FUZZ_SECONDS = 120
fuzz:
	end=$$(($$(date +%s) + $(FUZZ_SECONDS))); while seed=$$(date +%s); [ $$seed -lt $$end ]; do \
		echo "seed $$seed"; PROPTEST_CASES=10000 PROPTEST_RNG_SEED=$$seed \
			cargo test --locked --quiet --lib -- bot::command kickoff proof::runners sandbox::proxy || exit; \
	done

# Writes the pages that are generated from the program.
docs:
	MINI_ORK_WRITE_DOCS=1 cargo test --locked --test it manual::generated

lint: system
	.ci/lint

system:
	@.ci/install-system
