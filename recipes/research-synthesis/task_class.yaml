name: research_synthesis
description: A report on a question, in which every citation is checked
