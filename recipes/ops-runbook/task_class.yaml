name: ops_runbook
description: A procedure for operators, whose commands are parsed and, where they only read, run
