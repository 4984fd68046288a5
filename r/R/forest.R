# The forest plot of a treatment's effect in subgroups: a table, with a panel for each contrast.

plot.hiersel_modifiers <- function(x, covariates = NULL, ...) {
  check_no_dots(...)
  tests <- x$table
  covariates <- as_names(covariates) %||% tests$covariate[sort(utils::head(order(tests$p_value), 12))]
  if (length(unknown <- setdiff(covariates, x$subgroups$covariate))) {
    refuse(
      "There are no subgroups of ",
      sQuote(unknown[1], FALSE),
      ". There are of ",
      toString(unique(x$subgroups$covariate), 200),
      "."
    )
  }
  is_ratio <- "ratio_low" %in% names(x$overall)
  parts <- c(list(Overall = x$overall), unlist(recursive = FALSE, lapply(covariates, function(name) {
    own <- x$subgroups[x$subgroups$covariate == name, ]
    c(stats::setNames(list(NULL), name), split(own, factor(own$subgroup, unique(own$subgroup))))
  })))
  is_heading <- vapply(parts, is.null, NA)
  cells <- function(cell) vapply(parts, function(part) if (is.null(part)) "" else cell(part), "")
  counts <- function(name) cells(function(part) format(part[[name]][1], big.mark = ","))
  p_values <- function(name) {
    replace(character(length(parts)), is_heading, format_p(tests[[name]][match(covariates, tests$covariate)]))
  }
  values <- lapply(seq_len(nrow(x$overall)), function(k) {
    t(vapply(
      parts,
      function(part) if (is.null(part)) rep(NA_real_, 3) else unlist(part[k, c("estimate", "conf_low", "conf_high")]),
      numeric(3)
    ))
  })
  shown <- if (is_ratio) exp else identity
  decimals <- max(2 * is_ratio, 1 - floor(log10(min(diff(shown(values[[1]][1, 2:3])), 100, na.rm = TRUE))), 0)

  # A column is its title and its cells, and a panel is the number of its contrast.
  columns <- list(
    c("Subgroup", paste0(ifelse(is_heading | seq_along(parts) == 1, "", "   "), names(parts))),
    c("Rows", counts("rows"))
  )
  if ("events" %in% names(x$overall)) {
    columns <- c(columns, list(c("Events", counts("events"))))
  }
  for (k in seq_along(values)) {
    numbers <- formatC(shown(values[[k]]), format = "f", digits = decimals)
    text <- ifelse(
      is.na(values[[k]][, 1]),
      "Not estimable",
      sprintf("%s (%s to %s)", numbers[, 1], numbers[, 2], numbers[, 3])
    )
    title <- sprintf("%s (%g%% CI)", if (is_ratio) x$effect else "Difference", 100 * x$level)
    columns <- c(columns, list(k, c(title, replace(text, is_heading, ""))))
  }
  columns <- c(columns, list(c("P", p_values("p_value")), c("Adjusted P", p_values("adjusted_p_value"))))
  note <- sprintf(
    "P is of the test of interaction, and is adjusted for %d covariates. Intervals are not. The dashed line is the overall effect.",
    sum(!is.na(tests$p_value))
  )
  sizes <- vapply(parts, function(part) part$rows[1] %||% 0, 0)
  draw_forest(columns, values, sizes, x$overall$contrast, x$effect, is_ratio, note)
  invisible(x)
}

format_p <- function(p) {
  ifelse(
    is.na(p),
    "",
    ifelse(p < 0.001, "<0.001", ifelse(p > 0.99, ">0.99", sprintf("%.*f", 2L + (p <= 0.1 & !is.na(p)), p)))
  )
}

# The coarsest round ratios that give three ticks.
ratio_ticks <- function(limits) {
  for (leads in list(1, c(1, 3), c(1, 2, 5), c(1, 1.5, 2, 3, 5, 7))) {
    ticks <- c(outer(leads, 10^seq(floor(log10(limits[1])), log10(limits[2]))))
    if (sum(ticks >= limits[1] & ticks <= limits[2]) >= 3) {
      return(ticks)
    }
  }
  pretty(limits, 4)
}

# The sheet's x is in inches and its y in lines. The text is as large as lets the whole table fit.
draw_forest <- function(columns, values, sizes, contrasts, effect, is_ratio, note) {
  old <- graphics::par(mai = rep(0.1, 4), xpd = NA)
  on.exit(graphics::par(old))
  graphics::plot.new()
  room <- graphics::par("pin")
  n <- length(sizes)
  is_panel <- vapply(columns, is.numeric, NA)
  widths <- vapply(
    columns,
    function(column) if (is.numeric(column)) 1.8 else max(graphics::strwidth(column, "inches", font = 2)) + 0.2,
    0
  )
  cex <- min(0.9, room[1] / sum(widths), room[2] / (n + 8) / graphics::par("csi"))
  widths <- cex * widths + is_panel * (room[1] - cex * sum(widths)) / sum(is_panel)
  ends <- cumsum(widths)
  graphics::plot.window(
    c(0, room[1]),
    c(max(n + 5, room[2] / (1.6 * cex * graphics::par("csi")) - 2), -2),
    xaxs = "i",
    yaxs = "i"
  )
  for (j in which(!is_panel)) {
    is_bold <- c(TRUE, j == 1 & (sizes == 0 | seq_len(n) == 1))
    graphics::text(
      if (j == 1) 0 else ends[j],
      c(-0.3, seq_len(n)),
      drawable(columns[[j]]),
      adj = c(j > 1, 0.4),
      cex = cex,
      font = 1 + is_bold
    )
  }
  graphics::segments(0, 0.35, room[1], 0.35, lwd = 0.7)
  graphics::text(
    0,
    n + 4.2,
    note,
    adj = 0,
    col = "grey35",
    cex = min(0.85 * cex, room[1] / graphics::strwidth(note, "inches"))
  )

  # An interval far wider than the rest is cut off, and ends in an arrow.
  known <- stats::na.omit(do.call(rbind, values))
  limits <- grDevices::extendrange(
    c(0, known[known[, 3] - known[, 2] <= 3 * stats::median(known[, 3] - known[, 2]), ]),
    f = 0.06
  )
  ticks <- if (is_ratio) ratio_ticks(exp(limits)) else pretty(limits, 4)
  places <- if (is_ratio) log(ticks) else ticks
  is_shown <- places >= limits[1] & places <= limits[2]
  for (j in which(is_panel)) {
    place <- function(value) {
      ends[j] -
        widths[j] +
        0.2 * cex +
        (widths[j] - 0.25 * cex) * (pmin(pmax(value, limits[1]), limits[2]) - limits[1]) / diff(limits)
    }
    own <- values[[columns[[j]]]]
    middle <- place(mean(limits))
    graphics::text(
      middle,
      c(-0.3, n + 2.7),
      c(contrasts[columns[[j]]], effect),
      cex = c(min(cex, widths[j] / graphics::strwidth(contrasts[columns[[j]]], "inches", font = 2)), cex),
      font = 2:1
    )
    graphics::segments(place(c(0, own[1, 1])), 0.35, y1 = n + 0.7, lty = 1:2, col = c("black", "grey50"), lwd = 0.7)
    graphics::segments(
      place(c(limits[1], places[is_shown])),
      n + 0.7,
      place(c(limits[2], places[is_shown])),
      n + 0.7 + c(0, rep(0.25, sum(is_shown))),
      lwd = 0.7
    )
    graphics::text(
      place(places[is_shown]),
      n + 1.6,
      format(ticks[is_shown], drop0trailing = TRUE, trim = TRUE),
      cex = 0.9 * cex
    )
    graphics::polygon(place(own[1, c(2, 1, 3, 1)]), 1 + c(0, 0.32, 0, -0.32), col = line_inks[1], border = NA)
    rows <- which(!is.na(own[, 1]))[-1]
    graphics::segments(place(own[rows, 2]), rows, place(own[rows, 3]), rows)
    is_inside <- own[rows, 1] > limits[1] & own[rows, 1] < limits[2]
    graphics::points(
      ifelse(is_inside, place(own[rows, 1]), NA),
      rows,
      pch = 15,
      col = line_inks[1],
      cex = cex * (0.5 + 1.1 * sqrt(sizes[rows] / sizes[1]))
    )
    graphics::points(
      rep(place(limits), each = length(rows)),
      c(rows, rows),
      pch = c(ifelse(own[rows, 2] < limits[1], "<", ""), ifelse(own[rows, 3] > limits[2], ">", "")),
      cex = cex
    )
  }
}
