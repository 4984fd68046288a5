# Summaries and reports in knitr: as Markdown, so that their tables are the document's own.

knit_print.hiersel_report <- function(x, ...) {
  # Only pandoc and GitHub are sure to read Markdown's tables.
  if (is.null(x$sections) || !identical(knitr::opts_knit$get("out.format"), "markdown")) {
    return(knitr::normal_print(x))
  }
  knitr::asis_output(paste0("\n\n", paste(unlist(lapply(x$sections, as_markdown)), collapse = "\n\n"), "\n\n"))
}

knit_print.summary.hiersel <- knit_print.hiersel_report

as_markdown <- function(section) {
  # A backslash makes any punctuation plain, so that names and levels stay text.
  plain <- function(text) gsub("([][\\\\`*_{}<>#|$^~&@!\"'])", "\\\\\\1", gsub("[\r\n]", " ", unlist(text)))
  row <- function(cells) paste0("| ", paste(gsub("(^|\\G) ", "&nbsp;", plain(cells), perl = TRUE), collapse = " | "), " |")
  facts <- vapply(section$facts, function(fact) paste0("- ", plain(fact[[1]]), ": ", plain(fact[[2]])), "")
  rows <- section$rows
  if (length(rows) > 1) {
    # pandoc shares the width of a wide table by the lengths of these rules.
    dashes <- strrep(
      "-",
      pmax(apply(vapply(rows, function(each) nchar(unlist(each)), integer(length(rows[[1]]))), 1, max), 3)
    )
    rule <- paste0("|:", dashes[1], paste0("|", dashes[-1], ":", collapse = ""), "|")
  }
  c(
    if (nzchar(section$title)) paste0("**", plain(section$title), "**"),
    if (length(facts)) paste(facts, collapse = "\n"),
    if (length(rows) > 1) paste(c(row(rows[[1]]), rule, vapply(rows[-1], row, "")), collapse = "\n"),
    plain(section$notes)
  )
}
