etlens_folders(etlens ops/tuned)
