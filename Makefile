.PHONY: demo demo-live test test-all test-kills fuzz docs fixtures bench lint system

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
	cargo test --locked --test it -- --ignored --skip random_moments --skip write_fixtures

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

# Keeps what this release stores, for later ones to open.
fixtures:
	cargo test --locked --test it -- --ignored write_fixtures

# Every figure in docs/performance.md but those of `certify`, which need a corpus.
PEERS = target/tools/peers
bench: system
	npm install --silent --no-save --no-package-lock --prefix target/tools/probot probot@14.3.5
	python3 -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet langgraph==1.3.7 langgraph-checkpoint-sqlite==3.2.0 dbos==3.9.0
	cargo bench --locked --bench speed
	missed=0; for bench in engine memory pages scale; do $(PEERS)/bin/python -B benches/$$bench.py || missed=1; done; exit $$missed

lint: system
	.ci/lint

system:
	@.ci/install-system
