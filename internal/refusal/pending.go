package refusal

// PendingCreate refuses a command that would lose track of a create which was interrupted.
const PendingCreate Name = "PendingCreateError"
