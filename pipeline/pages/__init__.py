"""Pages that are passed on as files: a slide's report and a cohort's."""
