# One patch that fixes a bug or adds a small feature, with a test that shows it.
name: code_fix
default_workflow: workflow.yaml
artifact_contract_ref: artifact_contract.yaml
