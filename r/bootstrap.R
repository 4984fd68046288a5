# pkgbuild runs this before it builds the package.
source(file.path("tools", "carry.R"))
