# Rows x times x causes of incidence: the weighted mean of the members' own predictions.
function(blend, newdata, times = blend$time.interest) {
  if (length(blend$caution)) warning(blend$caution, call. = FALSE)
  of_member <- function(name) {
    member <- blend[[name]]
    member$caution <- NULL
    blend$weights[[name]] * eval(parse(text = member$predict.source))(member, newdata, times)
  }
  of_member("forest") + of_member("additive")
}
