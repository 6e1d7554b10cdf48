package records

import "unique"

// This file keeps a decoded stack small. It shares only strings, which cannot be changed, so no caller can tell.

// shareStrings has a state that was just decoded use one copy of each string that it is likely to have in common with other states,
// and of each output that only repeats an input.
func (s *State) shareStrings() {
	s.Type, s.Parent, s.Provider, s.SourcePosition = shared(s.Type), shared(s.Parent), shared(s.Provider), shared(s.SourcePosition)
	for i := range s.StackTrace {
		s.StackTrace[i].SourcePosition = shared(s.StackTrace[i].SourcePosition)
	}
	withStringsOf(s.Inputs, s.Outputs)
}

func shared[T ~string](text T) T { return T(unique.Make(string(text)).Value()) }

// withStringsOf returns output, in which it has replaced each string by the one at the same place in input, if the two are equal.
func withStringsOf(input, output any) any {
	switch out := output.(type) {
	case string:
		if in, isText := input.(string); isText && in == out {
			return input
		}
	case map[string]any:
		in, _ := input.(map[string]any)
		for key, value := range out {
			if same, hasKey := in[key]; hasKey {
				out[key] = withStringsOf(same, value)
			}
		}
	case []any:
		in, _ := input.([]any)
		for i := range min(len(in), len(out)) {
			out[i] = withStringsOf(in[i], out[i])
		}
	}
	return output
}
