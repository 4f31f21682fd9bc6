name: docs
description: A change to the documentation alone
