# mini-ork reads this file from the base branch. Every key is optional.

# Commands that are left out are detected from manifests and lock files.
commands:
  # setup: make install
  # test: make test

certify:
  # Judge people's pull requests too.
  enabled: true
  # With `report`, only a REFUTED change fails the check.
  mode: require

# What the bot's patches may not touch.
# protected: [".github/**", ".mini-ork/**"]

# The most that one run may spend on models.
# budget_usd: 5
