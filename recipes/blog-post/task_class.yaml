name: blog_post
description: A draft for outside readers, with its citations and code checked
