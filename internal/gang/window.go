package gang

// Window is the time in which a gang may run, between two cron expressions.
type Window struct{ Start, Stop string }
