#!/usr/bin/env bash
# The R half of the Makefile: `setup` provides R, `test` runs testthat, and `check` runs R CMD check.
set -euo pipefail
cd "$(dirname "$0")/.."

# R CMD check warns in an ASCII locale.
export LANG=${LANG:-C.UTF-8}

packages=(emmeans generics ggplot2 glmnet haven knitr lme4 MASS Matrix mice nnet pkgbuild remotes reticulate rmarkdown sandwich statmod survival testthat tibble)
needs="R 4.5 with ${packages[*]}"

has_r() {
    Rscript -e 'stopifnot(getRversion() >= "4.5"); find.package(commandArgs(TRUE)) -> found' \
        -e 'stopifnot(length(found) == length(commandArgs(TRUE)))' "${packages[@]}" >/dev/null 2>&1
}

setup() {
    has_r && return
    for conda in micromamba mamba conda; do
        if command -v "$conda" >/dev/null; then
            "$conda" create --yes --quiet --prefix "$PWD/.renv" --override-channels --channel conda-forge \
                r-base=4.5 $(printf 'r-%s ' "${packages[@]}" | tr '[:upper:]' '[:lower:]')
            return
        fi
    done
}

if [[ $1 == setup ]]; then
    setup
    exit
fi
if ! has_r; then
    echo "Skipped the R package: it needs $needs, or micromamba, mamba or conda to install them."
    [[ -z ${HIERSEL_REQUIRE_ALL:-} ]]
    exit
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export R_USER_CACHE_DIR=$scratch/cache
case $1 in
test)
    R CMD INSTALL --no-docs --library="$scratch" r
    R_LIBS="$scratch${R_LIBS:+:$R_LIBS}" Rscript scripts/testthat.R
    ;;
check)
    # `test` has run the tests. A note passes; R itself exits with 0 after a warning.
    cp -R hiersel r "$scratch"
    cd "$scratch"
    echo 'options(repos = character())' >offline.R # the check then looks nothing up online
    export R_PROFILE_USER=$scratch/offline.R
    export _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false _R_CHECK_FORCE_SUGGESTS_=false
    Rscript -e 'invisible(pkgbuild::build("r"))'
    rm -r hiersel r # the tarball must stand alone
    # Without these two programs, CRAN's checks warn that they are incomplete.
    strict=$(if command -v qpdf >/dev/null && command -v checkbashisms >/dev/null; then echo --as-cran; fi)
    R CMD check $strict --no-manual --no-tests hiersel_*.tar.gz
    grep -Eq '^Status: (OK|[0-9]+ NOTEs?)$' hiersel.Rcheck/00check.log
    ;;
esac
