# The effect of one variable: as a table of slopes or contrasts, and as the explorer's plot in base graphics.

effects.hiersel <- function(object, variable, by = NULL, at = NULL, versus = NULL, scale = "link", newdata = NULL, ...) {
  check_no_dots(...)
  if (missing(variable)) refuse("Name the variable, as in effects(fit, \"age\").")
  model <- object$inner$model
  if (inherits(object, "hiersel")) model <- with_inputs(model, object$call)
  variable <- as_names(variable)
  if (length(variable) != 1) refuse("Give one variable.")
  for_column <- function(values, name) as_values(if (is.factor(model$frame[[name]])) as.character(values) else values)
  if (length(at) && !all(nzchar(names(at) %||% ""))) refuse("Name the values in at, as in at = list(age = c(40, 60)).")
  options <- list(
    variable = variable,
    by = if (length(by)) as.list(as_names(by)),
    at = if (length(at)) Map(for_column, as.list(at), names(at)),
    versus = if (!is.null(versus)) for_column(versus, variable)[[1]],
    scale = scale
  )
  replays <- replays_of(model, c(variable, unlist(options$by), names(at)))
  rows <- NULL
  if (!is.null(newdata)) {
    rows <- as_plain(as.data.frame(as_data(newdata, "newdata")), model$frame)
    calls <- Filter(function(call) all(intersect(all.vars(call), model$data_names) %in% names(rows)), model$calls)
    computed <- new_rows(model, setdiff(names(calls), column_name(model$offered[[2]])), newdata)
    rows[names(computed)] <- computed
    rows <- send(rows)
  }
  broom_names(as_table(ask_fit(object, "effects", replays = replays, data = rows, options = options)))
}

effects.hiersel_infer <- effects.hiersel

# The variables in c("a", "b") or ~ a + b.
as_names <- function(names) {
  if (inherits(names, "formula")) vapply(summands(names[[length(names)]])$parts, column_name, "") else names
}

as_values <- function(values) {
  as.list(if (is.object(values) && !inherits(values, "difftime")) as.character(values) else as.vector(plain(values)))
}

# What Python needs to have R compute again the calls that read any of these columns.
replays_of <- function(model, names) {
  reads <- lapply(model$calls[names(model$calls) != column_name(model$offered[[2]])], all.vars)
  if (!any(names %in% unlist(reads))) {
    return(NULL)
  }
  if (is.null(model$inputs) || length(model$imputations)) {
    refuse("The formula's calls cannot be computed again on rows that are imputed, or were not saved. Make each a column.")
  }
  reads <- Filter(length, lapply(model$calls[names(reads)], columns_behind, model$inputs))
  if (!length(reads)) {
    return(NULL)
  }
  inputs <- setdiff(unlist(reads), c(names(model$frame), colnames(model$wide)))
  frame <- model$frame
  frame[inputs] <- as_plain(model$inputs[model$positions, inputs, drop = FALSE])
  compute <- function(name, columns) {
    tryCatch(hiersel_error = function(condition) list(error = conditionMessage(condition)), {
      check_row_by_row(model, name)
      rows <- list2DF(Map(as_like, columns, model$inputs[names(columns)]))
      send(as_plain(as_frame(list(value = replay(model$predvars[[name]], rows, model$scope)), rows)))
    })
  }
  list(reads = reads, data = send(frame, model$wide), compute = compute)
}

# Python's labels, numbers or days, as a column of the kind that was fitted.
as_like <- function(values, fitted) {
  if (is.factor(fitted) || is.character(fitted)) {
    labels <- vapply(values, function(value) as.character(value %||% NA), "", USE.NAMES = FALSE)
    return(fitted[match(labels, level_labels(as.character(fitted)))])
  }
  values <- as.vector(values)
  if (inherits(fitted, "Date")) {
    .Date(values)
  } else if (inherits(fitted, "POSIXt")) {
    .POSIXct(86400 * values, attr(fitted, "tzone")[1])
  } else if (inherits(fitted, "difftime")) {
    plain(.difftime(values, "days"), units(fitted))
  } else if (is.logical(fitted)) {
    as.logical(values)
  } else {
    values
  }
}

plot.hiersel_infer <- function(x, term = NULL, along = NULL, scale = c("link", "response"), ...) {
  draw_effects(ask_fit(x, "panels", options = list(term = term, along = along, scale = match.arg(scale))), ...)
  invisible(x)
}

line_inks <- c("#0b6fc2", "#c85200", "#00805f", "#a23b8f", "#5a6575", "black")

# The fonts of pdf() lack these signs.
drawable <- function(text) {
  if (!names(grDevices::dev.cur()) %in% c("pdf", "postscript", "null device")) {
    return(text)
  }
  gsub("\u2264", "<=", gsub("\u2212", "-", text))
}

# From the data's units to places along an axis.
placer <- function(axis) {
  transform <- switch(axis$scale, linear = identity, log = log, sqrt = sqrt, logit = stats::qlogis)
  function(values) transform(c(values))
}

draw_effects <- function(panels, ...) {
  first <- panels[[1]]
  names <- lapply(first[c("x_axis", "y_axis")], function(axis) drawable(as.character(axis$names)))
  old <- graphics::par(c("mfrow", "cex", "mar", "oma", "mgp"))
  on.exit(graphics::par(old[c(if (length(panels) > 1) c("mfrow", "cex", "oma"), "mar", "mgp")]))
  if (length(panels) > 1) graphics::par(mfrow = rev(grDevices::n2mfrow(length(panels))), cex = 0.8 * old$cex)
  lines <- function(text, cex = 1) max(graphics::strwidth(text, "inches", cex = cex)) / graphics::par("csi")
  width <- graphics::par("fin")[1] / graphics::par("csi")
  left <- lines(names$y_axis) + 2.6
  is_turned <- first$x_axis$discrete && (lines(names$x_axis) + 0.6) * length(names$x_axis) > width - left - 1
  below <- if (is_turned) min(lines(names$x_axis, 0.8), 8) + 1.2 else 2.3
  labels <- vapply(first$lines, `[[`, "", "label")
  across <- max(min(length(labels), (width - 1) %/% (lines(labels, 0.8) + 3)), 1)
  above <- if (is.null(first$by)) 0.6 else 0.9 * (ceiling(length(labels) / across) + 1.9)
  note <- strwrap(
    first$note,
    graphics::par(if (length(panels) > 1) "din" else "fin")[1] / graphics::strwidth("n", "inches", cex = 0.62)
  )
  foot <- 0.7 * length(note) + 0.3
  if (length(panels) > 1) {
    graphics::par(oma = c(foot, 0, 0, 0))
  }
  graphics::par(
    mar = c(below + 1.4 + foot * (length(panels) == 1), left, above + 1.3 * nzchar(first$title), 1),
    mgp = c(2.3, 0.7, 0)
  )

  for (panel in panels) {
    x <- placer(panel$x_axis)
    y <- placer(panel$y_axis)
    canvas(list(x = x(panel$x_axis$limits), y = y(panel$y_axis$limits), axes = FALSE, xlab = "", ylab = ""), ...)
    graphics::axis(
      1,
      x(panel$x_axis$ticks),
      names$x_axis,
      las = if (is_turned) 2 else 1,
      cex.axis = if (is_turned) 0.8 else 1,
      gap.axis = if (is_turned) -1 else NA
    )
    graphics::axis(2, y(panel$y_axis$ticks), names$y_axis, las = 1)
    if (!"xlab" %in% ...names()) graphics::title(xlab = panel$x_axis$title, line = below)
    if (!"ylab" %in% ...names()) graphics::title(ylab = panel$y_axis$title, line = left - 1.3)
    graphics::title(panel$title, line = above + 0.1, cex.main = 1)
    draw_lines(panel, x, y)
    graphics::box(bty = "l")
    if (!is.null(panel$by)) {
      style <- seq_along(panel$lines)
      graphics::legend(
        "bottom",
        drawable(vapply(panel$lines, `[[`, "", "label")),
        col = line_inks,
        lty = style,
        lwd = 2,
        title = panel$by,
        bty = "n",
        cex = 0.8,
        inset = c(0, 1),
        xpd = NA,
        ncol = across
      )
    }
  }
  start <- if (length(panels) > 1) -0.2 else below + 1.1
  graphics::mtext(
    note,
    1,
    start + 0.7 * (seq_along(note) - 1),
    outer = length(panels) > 1,
    cex = 0.65 * graphics::par("cex"),
    col = "grey35"
  )
}

draw_lines <- function(panel, x, y) {
  edges <- graphics::par("usr")
  if (length(panel$rug)) {
    graphics::rect(
      x(panel$rug[1, ]),
      edges[3],
      x(panel$rug[2, ]),
      edges[3] + 0.07 * diff(edges[3:4]) * panel$rug[3, ],
      col = "grey82",
      border = NA
    )
  }
  is_discrete <- panel$x_axis$discrete
  for (k in seq_along(panel$lines)) {
    line <- panel$lines[[k]]
    # At a level the lines stand side by side, so that their intervals can be told apart.
    aside <- if (is_discrete) 0.015 * diff(edges[1:2]) * (k - (length(panel$lines) + 1) / 2) else 0
    at <- x(panel$x) + aside
    if (!is.null(line$low) && is_discrete) {
      graphics::segments(at, y(line$low), at, y(line$high), col = line_inks[k])
    } else if (!is.null(line$low)) {
      for (run in split(which(!is.na(line$low)), cumsum(is.na(line$low))[!is.na(line$low)])) {
        outline <- y(c(line$low[run], rev(line$high[run])))
        graphics::polygon(at[c(run, rev(run))], outline, col = grDevices::adjustcolor(line_inks[k], 0.15), border = NA)
      }
    }
    graphics::points(
      x(line$bin_x) + aside,
      y(line$bin_y),
      pch = if (is_discrete) 1 else 16,
      cex = 0.8,
      col = grDevices::adjustcolor(line_inks[k], 0.6)
    )
    graphics::lines(
      at,
      y(line$y),
      type = if (!is_discrete) {
        "l"
      } else if (panel$x_axis$nominal && is.null(panel$by)) {
        "p"
      } else {
        "o"
      },
      pch = 16,
      col = line_inks[k],
      lty = k,
      lwd = if (is_discrete) 1 else 2
    )
  }
}
