# The explorer's charts of the path in base graphics, and the explorer itself.

inks <- c(main = "#5a6575", positive = "#0b6fc2", negative = "#c85200", unsigned = "#a23b8f")
dashes <- c(main = 1, positive = 1, negative = 2, unsigned = 3)
meanings <- c(
  main = "main effect",
  positive = "positive product",
  negative = "negative product",
  unsigned = "product with no sign"
)

plot.hiersel <- function(x, kind = c("path", "criterion", "graph", "effect"), term = NULL, along = NULL,
                         scale = c("link", "response"), ...) {
  kind <- if (missing(kind) && (is_shrink(x) || !is.null(term))) "effect" else match.arg(kind)
  if (kind == "effect") {
    draw_effects(ask_fit(x, "panels", options = list(term = term, along = along, scale = match.arg(scale))), ...)
  } else {
    check_selected(x, "path")
    switch(kind, path = draw_path, criterion = draw_criterion, graph = draw_graph)(x, ask_fit(x, "drawing"), ...)
  }
  invisible(x)
}

# An empty plot, in which the caller's graphical parameters win over the defaults.
canvas <- function(defaults, ...) {
  do.call(graphics::plot, utils::modifyList(c(defaults, type = "n", bty = "l", las = 1), list(...)))
}

key <- function(kinds) {
  kinds <- intersect(names(inks), kinds)
  if (length(kinds)) {
    graphics::legend(
      "bottom", meanings[kinds],
      col = inks[kinds], lty = dashes[kinds], lwd = 2, bty = "n", cex = 0.8, inset = c(0, 1), xpd = NA,
      ncol = if (length(kinds) == 4) 2 else length(kinds)
    )
  }
}

kinds_of <- function(terms, sizes) {
  as.character(Map(terms, sizes, f = function(term, size) {
    if (length(term$variables) == 1) "main" else if (!term$signed) "unsigned" else if (size < 0) "negative" else "positive"
  }))
}

step_axis <- function(fit) {
  lambda <- fit$path[["lambda"]]
  if (length(lambda) > 1 && all(lambda > 0)) {
    list(x = -log10(lambda), label = expression(-log[10] ~ lambda))
  } else {
    list(x = fit$path$step, label = "Step")
  }
}

draw_path <- function(fit, drawing, ...) {
  axis <- step_axis(fit)
  sizes <- drawing$sizes
  now <- sizes[fit$step + 1, ]
  named <- utils::head(order(-abs(now))[seq_len(sum(now != 0))], 12)
  named <- named[order(sizes[nrow(sizes), named])]
  labels <- vapply(drawing$terms[named], function(term) strtrim(term$label, 28), "")
  margins <- graphics::par("mai")
  old <- graphics::par(mai = replace(margins, 4, max(0, graphics::strwidth(labels, "inches", cex = 0.8)) + 0.4))
  on.exit(graphics::par(old))

  limits <- list(x = range(axis$x), y = range(0, sizes))
  canvas(c(limits, list(xlab = axis$label, ylab = "Standardised coefficient")), ...)
  graphics::abline(h = 0, v = axis$x[fit$step + 1], col = "grey70")
  if (!ncol(sizes)) {
    return()
  }
  kinds <- kinds_of(drawing$terms, apply(sizes, 2, function(size) size[which.max(abs(size))]))
  colours <- ifelse(now != 0, inks[kinds], grDevices::adjustcolor(inks[kinds], 0.3))
  is_in <- sizes != 0
  is_near <- is_in | rbind(is_in[-1, , drop = FALSE], FALSE) | rbind(FALSE, is_in[-nrow(sizes), , drop = FALSE])
  graphics::matlines(axis$x, ifelse(is_near, sizes, NA), col = colours, lty = dashes[kinds], lwd = 1 + (kinds != "main"))
  key(kinds)
  if (length(named)) {
    # The labels go as near their lines' ends as their spacing allows, which is an isotonic regression.
    ends <- sizes[nrow(sizes), named]
    rungs <- seq_along(named) * 1.4 * graphics::strheight("M", cex = 0.8)
    heights <- stats::isoreg(ends - rungs)$yf + rungs
    edge <- graphics::par("usr")[2] + graphics::strwidth("M")
    graphics::segments(max(axis$x), ends, edge, heights, col = colours[named], lwd = 0.5, xpd = NA)
    graphics::text(edge, heights, labels, col = colours[named], cex = 0.8, pos = 4, offset = 0.2, xpd = NA)
  }
}

draw_criterion <- function(fit, drawing, ...) {
  axis <- step_axis(fit)
  values <- c(drawing$values)
  errors <- if (length(drawing$errors)) c(drawing$errors) else 0
  limits <- list(x = range(axis$x), y = range(values - errors, values + errors, finite = TRUE))
  canvas(c(limits, list(xlab = axis$label, ylab = drawing$criterion)), ...)
  graphics::segments(axis$x, values - errors, axis$x, values + errors, col = "grey70")
  graphics::lines(axis$x, values, type = "o", pch = 20)
  graphics::points(axis$x[fit$step + 1], values[fit$step + 1], cex = 2.2, lwd = 2, col = "#00805f")
}

draw_graph <- function(fit, drawing, ...) {
  sizes <- drawing$sizes[fit$step + 1, ]
  terms <- drawing$terms[sizes != 0]
  sizes <- sizes[sizes != 0]
  variables <- as_table(drawing$variables)
  inside <- unique(unlist(lapply(terms, `[[`, "variables"))) + 1
  inside <- inside[order(variables$angle[inside])]
  place <- complex(nrow(variables))
  place[inside] <- 1i * exp(-2i * pi * (seq_along(inside) - 1) / length(inside))
  canvas(list(x = c(-1.3, 1.3), y = c(-1.3, 1.3), asp = 1, axes = FALSE, xlab = "", ylab = ""), ...)
  if (!length(terms)) {
    return(graphics::text(0, 0, "No terms at this step"))
  }
  kinds <- kinds_of(terms, sizes)
  weight <- sqrt(abs(sizes) / max(abs(sizes)))
  node <- numeric(nrow(variables))
  for (i in seq_along(terms)) {
    ends <- place[unique(terms[[i]]$variables) + 1]
    if (kinds[i] == "main") {
      node[terms[[i]]$variables + 1] <- weight[i]
    } else {
      loop <- ends[1] * (0.88 + 0.12 * exp(2i * pi * 0:40 / 40))
      outline <- if (length(ends) == 1) loop else if (length(ends) == 2) ends else c(rbind(0.7 * mean(ends), ends))
      graphics::lines(outline, col = inks[kinds[i]], lty = dashes[kinds[i]], lwd = 1 + 3 * weight[i])
    }
  }
  fill <- ifelse(node[inside] > 0, inks[["main"]], "white")
  graphics::points(place[inside], pch = 21, cex = 1 + 1.5 * node[inside], col = inks[["main"]], bg = fill)
  for (j in inside) {
    lean <- 0.5 - c(Re(place[j]), Im(place[j])) / 2
    graphics::text(1.12 * place[j], labels = strtrim(variables$label[j], 24), adj = lean, cex = 0.85, xpd = NA)
  }
  key(setdiff(kinds, "main"))
}

explore <- function(fit, file = tempfile("hiersel-", fileext = ".html"), open = interactive(), stability = NULL,
                    inference = NULL, ...) {
  check_fit(fit)
  check_selected(fit, "path to explore")
  file <- normalizePath(file, mustWork = FALSE)
  if (!is.null(stability) && !inherits(stability, "hiersel_stability")) {
    refuse("stability must be the result of stability(), not ", class(stability)[1], ".")
  }
  if (!is.null(inference) && !inherits(inference, "hiersel_infer")) {
    refuse("inference must be the result of infer(), not ", class(inference)[1], ".")
  }
  frequencies <- if (!is.null(stability)) as.list(stability$frequencies)
  ask_fit(
    fit,
    "page",
    file = file,
    frequencies = frequencies,
    options = list(inference = if (!is.null(inference)) handle(inference), ...)
  )
  if (open) {
    # An IDE's viewer shows only files in the session's temporary folder.
    is_temporary <- startsWith(normalizePath(file), normalizePath(tempdir()))
    show <- if (is_temporary) getOption("viewer", utils::browseURL) else utils::browseURL
    show(file)
  }
  invisible(file)
}
