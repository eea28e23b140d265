# Writes nine measured families of curves that come with R and nlme, as clusters for versus.py. None is OD.
#     Rscript other_curves.R FOLDER
library(nlme)
dir.create(commandArgs(TRUE), showWarnings = FALSE, recursive = TRUE)

# Only the x that every unit has are kept.
write_cluster <- function(name, unit, x, y) {
  d <- na.omit(data.frame(unit = paste0("u", as.integer(factor(unit))), x = x, y = y))
  readers <- ave(as.integer(factor(d$unit)), d$x, FUN = function(each) length(unique(each)))
  write.csv(d[readers == length(unique(d$unit)), ], file.path(commandArgs(TRUE), paste0("r_", name, ".csv")), row.names = FALSE)
}

with(Cefamandole, write_cluster("cefamandole", Subject, Time, conc))
with(Fatigue, write_cluster("fatigue", Path, cycles, relLength))
with(Indometh, write_cluster("indometh", Subject, time, conc))
with(Loblolly, write_cluster("loblolly", Seed, age, height))
with(Nitrendipene, write_cluster("nitrendipene", Tissue, NIF, activity))
with(Orange, write_cluster("orange", Tree, age, circumference))
with(PBG, write_cluster("pbg", paste(Rabbit, Treatment), dose, deltaBP))
with(Relaxin, write_cluster("relaxin", Run, conc, cAMP))
with(subset(Spruce, plot == "3"), write_cluster("spruce", Tree, days - min(days), logSize))
