"""So that the admin writes dates as the other pages do."""

DATE_FORMAT = "j M Y"
DATETIME_FORMAT = "j M Y H:i:s T"
