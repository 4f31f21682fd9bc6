name: recursive_self_improve
description: Up to three rounds of speeding a repository up, each kept only if its benchmark gains
