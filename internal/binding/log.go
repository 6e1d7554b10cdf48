package binding

// log writes to the debug log what the search has decided, and why.
func (s *Search) log() {
	var result string
	switch {
	case s.ImportsExisting:
		result = "import it, since an object that nobody owns has its name"
	case !s.plan.Marked && len(s.answers) == 0:
		result = "create it without looking, since it has no markers to be found by"
	case s.Refused != nil:
		result = "refuse, since " + s.Refused.Cause
	case len(s.matches) == 1:
		result = "bind it, since an object has the resource's markers and no record"
	case s.Thorough:
		result = "create it, since no object has the resource's markers"
	default:
		result = "create it, although objects of its type could not be looked for"
	}
	s.update.Log.Debug("looked for the object of a create", "urn", s.urn, "result", result, "read", len(s.answers), "interruptedCreates", len(s.step.InterruptedCreates))
}
