package format

import (
	"errors"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

// An answer is one of these constants, a reservation's record, or a one-letter code followed by text.
const (
	// AsAsked means that an order took exactly the lines that it asked for. The replica can build the record itself.
	AsAsked = ""
	// OnTheList means that an order joined the waiting list. The replica can build that record too.
	OnTheList = "~"
	// Again means that nothing was decided, and the step must be sent again.
	Again = "?"
	// Conflict means that a guard failed, so the replica must read and decide again.
	Conflict = "#"
)

// ErrConflict is the error for Conflict.
var ErrConflict = errors.New("the catalog has changed since it was read")

const (
	codeDone     = '+'
	codeReplayed = '='
	codeAlike    = '%'
	codeRefused  = '-'
	codeFailed   = '!'
)

// SplitAnswers returns the answers in the result of a call.
func SplitAnswers(result []byte) []string { return strings.Split(string(result), string(answerEnd)) }

// IsFailure reports whether an answer is a failure.
func IsFailure(answer string) bool { return answer != "" && answer[0] == codeFailed }

// IsRefusal reports whether an answer is the refusal of an order.
func IsRefusal(answer string) bool { return answer != "" && answer[0] == codeRefused }

// CutAlike returns the record in the answer to an order whose id has one that is not an exact match, but may be the same order.
func CutAlike(answer string) (record string, isAlike bool) {
	return strings.CutPrefix(answer, string(codeAlike))
}

// Reply is a step's single answer, with the head that the script call returned.
type Reply struct {
	*Head
	Replayed bool
	Text     string
}

// DecodeReply returns the text of an answer, or the failure that it stands for.
func DecodeReply(catalog string, h *Head, answer string) (Reply, error) {
	switch {
	case answer == "":
	case answer == Conflict:
		return Reply{Head: h}, ErrConflict
	case answer[0] == codeDone || answer[0] == codeReplayed:
		return Reply{Head: h, Replayed: answer[0] == codeReplayed, Text: answer[1:]}, nil
	case answer[0] == codeFailed:
		return Reply{Head: h}, decodeFailure(catalog, answer[1:])
	case stateOf(answer[0]) != 0:
		return Reply{Head: h, Text: answer}, nil
	}
	return Reply{Head: h}, Corrupt("answer", answer)
}

// List splits the text of a query's answer into its values. An empty text is one empty value.
func (r Reply) List() []string { return strings.Split(r.Text, string(listMark)) }

// Items is List for values that are never empty.
func (r Reply) Items() []string {
	if r.Text == "" {
		return nil
	}
	return r.List()
}

// Count returns how many values List has.
func (r Reply) Count() int { return 1 + strings.Count(r.Text, string(listMark)) }

// refusals maps the script's refusal codes to outcomes. A higher code takes precedence, and zero is no refusal.
var refusals = []inventory.Outcome{
	0, inventory.OutcomeSoldOut, inventory.OutcomeBuyerLimit, inventory.OutcomeOrderSize,
	inventory.OutcomePaused, inventory.OutcomeNotOpen, inventory.OutcomeClosed,
}

// causes maps the codes that the ledger stores for the end of a wait to outcomes.
var causes = []inventory.Outcome{1: inventory.OutcomeSoldOut, 2: inventory.OutcomeBuyerLimit, 5: inventory.OutcomeClosed}

func (s *scanner) outcome(codes []inventory.Outcome, separator byte) inventory.Outcome {
	code := s.number(separator)
	if code < 0 || code >= int64(len(codes)) {
		s.bad, code = true, 0
	}
	return codes[code]
}

const refusalTemplate = string(codeRefused) + "%d,%d,%d,%d,%d,%d,%d,%d,%d,%s"

// DecodeRefusal decodes an answer for which IsRefusal holds.
func DecodeRefusal(answer string) inventory.Result {
	s := scanner{rest: strings.TrimPrefix(answer, string(codeRefused))}
	outcome := s.outcome(refusals, ',')
	refusal := &inventory.Refusal{
		Final: s.number(',') == 1, AlreadyWaiting: s.number(',') == 1, Limit: s.number(','), BuyerHas: s.number(','),
		MinPerOrder: s.number(','), MaxPerOrder: s.number(','), Available: s.number(','), Held: s.number(','),
	}
	refusal.SKU = s.until('\t')
	for _, item := range s.items(true) {
		refusal.Seats = append(refusal.Seats, item.Seats...)
	}
	inventory.SortSeats(refusal.Seats)
	if s.bad || outcome == 0 {
		return inventory.Result{Err: Corrupt("refusal", answer)}
	}
	return inventory.Result{Outcome: outcome, Refusal: refusal}
}
