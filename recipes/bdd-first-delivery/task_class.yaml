name: bdd_first_delivery
description: A feature whose scenarios are written first, by someone other than its implementer
