# The accounts whose repositories may spend your budget. With none, all that install the App may.
allowed_owners: []
