name: code_fix
description: One patch that fixes a bug or adds a small feature, with a test that shows it
