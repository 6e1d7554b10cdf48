package intercept

// Outlook says which further processes of a provider the command is likely to need, so that they can be started early.
type Outlook struct {
	// ForRefresh is set if the default refresh is about to read the provider's objects, through a process of its own.
	ForRefresh bool
	// ForUpdate is set in a preview that an update may follow. The engine starts its providers anew for that.
	ForUpdate bool
}

// Outlook returns the outlook for a provider of that package. It is the zero value outside an update.
func (i *Interceptor) Outlook(pkg string) Outlook {
	u := i.running.Load()
	if u == nil {
		return Outlook{}
	}
	return Outlook{ForRefresh: u.Refresh.WillRead(pkg), ForUpdate: u.Command.IsPreview && u.Settings.Applies}
}
