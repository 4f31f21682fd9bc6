name: ui_audit
description: Accessibility findings on web pages, each reproduced in a browser
