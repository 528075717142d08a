# partykit's predict drops rows with NA in silence. So a missing number becomes -Inf, which lies in none of its
# intervals, and a missing category becomes a level. Both then go where the split's `prob` says.
function(columns, recipe) {
  unname(lapply(read_rows(as.list(columns, all.names = TRUE), recipe), function(x) {
    if (is.factor(x)) addNA(x) else replace(x, is.na(x), -Inf)
  }))
}
