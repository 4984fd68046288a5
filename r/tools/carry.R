# Copy the repository's Python package into this R package, which carries it.
#
# bootstrap.R runs this before a tarball is built, and the copy goes to inst/python. `configure` runs it with the
# folder of the installed package, for the installers that do not use pkgbuild.

installed <- commandArgs(trailingOnly = TRUE)
remote <- as.list(read.dcf("DESCRIPTION", c("RemoteType", "RemoteUrl", "RemoteSha"))[1, ])

package_in <- function(folders) {
  Find(function(package) file.exists(file.path(package, "rpackage", "calls.py")), file.path(folders, "hiersel"))
}

# Without pkgbuild, remotes hands over this folder alone. It does record the commit that it came from.
cloned <- function() {
  git <- function(...) system2("git", shQuote(c(...))) == 0
  folder <- tempfile()
  is_there <- remote$RemoteType %in% c("xgit", "git2r") &&
    git("clone", "--quiet", "--", remote$RemoteUrl, folder) &&
    git("-C", folder, "checkout", "--quiet", remote$RemoteSha)
  if (is_there) package_in(folder)
}

carried <- file.path("inst", "python")
origin <- if (remote$RemoteType %in% "local") file.path(remote$RemoteUrl, c(".", ".."))
source <- package_in(c("..", origin))
if (is.null(source) && is.null(package_in(carried))) {
  source <- cloned()
  if (is.null(source)) {
    stop(
      "This copy of hiersel lacks its Python source, which is in the repository's top folder. ",
      "Run install.packages(\"pkgbuild\") and install again, or make the tarball with pkgbuild::build(\"r\").",
      call. = FALSE
    )
  }
}
if (!is.null(source)) {
  unlink(carried, recursive = TRUE)
  files <- grep("__pycache__", list.files(source, recursive = TRUE), value = TRUE, invert = TRUE)
  copies <- file.path(if (length(installed)) file.path(installed, "python") else carried, "hiersel", files)
  for (folder in unique(dirname(copies))) dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  stopifnot(file.copy(file.path(source, files), copies, overwrite = TRUE))
}
