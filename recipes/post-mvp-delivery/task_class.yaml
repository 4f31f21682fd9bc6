name: post_mvp_delivery
description: Options for the next step, a person's choice among them, and then the patch
