"""Running a study, keeping its records and writing the report."""
