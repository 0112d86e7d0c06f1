from core.jobs import Kind, Queue

# There is one of these, whose subject is EVERYTHING.
EMBED = Kind("embed", Queue.BULK, "memory.vectors.embed_some")
EVERYTHING = "all"
READ_HELP_CENTRE = Kind("help centre", Queue.BULK, "memory.help_centres.read_help_centre")
