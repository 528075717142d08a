# Writes the bundled data sets from R's survival package. Run from the repository's root.
folder <- "pysurvtree/datasets/tables"
names <- c("bladder", "cgd", "gbsg", "kidney", "mgus2", "pbc", "pbcseq", "rats", "retinopathy", "rotterdam", "transplant")
types <- NULL
for (name in names) {
  table <- getExportedValue("survival", name)
  write.csv(table, file.path(folder, paste0(name, ".csv")), row.names = FALSE, na = "")
  for (column in names(table)) {
    values <- table[[column]]
    stopifnot(!is.ordered(values))
    if (is.factor(values)) types <- rbind(types, data.frame(name, column, type = "factor", level = levels(values)))
    if (inherits(values, "Date")) types <- rbind(types, data.frame(name, column, type = "date", level = ""))
  }
}
write.csv(types, file.path(folder, "column_types.csv"), row.names = FALSE)
