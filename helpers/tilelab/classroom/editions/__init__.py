"""The course as it is handed out: as released, for students, and with an instructor's exercises."""
