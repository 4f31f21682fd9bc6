name: db_migration
description: A SQL migration and its reversal, rehearsed on a database with rows in it
default_gates: [deployment_gate]
risk_class: high
