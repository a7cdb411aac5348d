package sale

import (
	"cmp"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const firstStock = 20

var skus = [2]string{"left", "right"}

type action string

const (
	sell     action = "sell"
	hold     action = "hold"
	confirm  action = "confirm"
	release  action = "release"
	restock  action = "restock"
	look     action = "look"
	exchange action = "exchange"
	ship     action = "ship"

	refusal action = "refusal"
	lapse   action = "lapse"
	payLate action = "late payment"
	wait    action = "wait"
	leave   action = "leave"
)

var (
	modelled = []action{sell, hold, confirm, release, restock, look, exchange, ship}
	// These actions are checked against the ledger and the counts of other SKUs, not against the model.
	unmodelled = []action{refusal, lapse, payLate, wait, leave}
)

// A cart has a quantity, which may be zero, for each SKU.
type cart [len(skus)]int64

type counts struct{ total, held, sold, shipped int64 }

// A shelf is the whole state of the model.
type shelf [len(skus)]counts

// An input is a call together with all its retries, which must take effect once.
type input struct {
	action action
	cart   cart
	back   cart // for exchange
	sku    int  // for look
}

type output struct {
	refused bool
	seen    counts // for look
}

// step reports whether a call could have had this output, and returns the state after it.
func (s shelf) step(in input, out output) (bool, shelf) {
	fits := true
	for i, quantity := range in.cart {
		fits = fits && quantity <= s[i].total-s[i].held-s[i].sold+in.back[i]
	}
	switch {
	case in.action == look:
		return out.seen == s[in.sku], s
	case out.refused:
		return !fits, s
	case !fits && (in.action == sell || in.action == hold || in.action == exchange):
		return false, s
	}
	return true, s.apply(in)
}

func (s shelf) apply(in input) shelf {
	for i, quantity := range in.cart {
		switch in.action {
		case sell, exchange:
			s[i].sold += quantity - in.back[i]
		case ship:
			s[i].shipped += quantity
		case hold:
			s[i].held += quantity
		case confirm:
			s[i].held -= quantity
			s[i].sold += quantity
		case release:
			s[i].held -= quantity
		case restock:
			s[i].total += quantity
		}
	}
	return s
}

var firstShelf = shelf{{total: firstStock}, {total: firstStock}}

// linearizable reports whether some order of the calls, each placed between its
// start and its answer, explains every answer.
//
// The checker's memory grows with the square of a history, so the history is cut
// at moments when no call is open. Every order leads to the same shelf there.
func linearizable(history []porcupine.Operation, timeout time.Duration) porcupine.CheckResult {
	const minPiece = 1000
	history = slices.SortedFunc(slices.Values(history), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	start, from, lastReturn := firstShelf, 0, int64(0)
	for i, op := range history {
		lastReturn = max(lastReturn, op.Return)
		if next := i + 1; next == len(history) || next-from >= minPiece && history[next].Call > lastReturn {
			if result := porcupine.CheckOperationsTimeout(modelFrom(start), history[from:next], timeout); result != porcupine.Ok {
				return result
			}
			start, from = start.after(history[from:next]), next
		}
	}
	return porcupine.Ok
}

func modelFrom(start shelf) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return start },
		Step: func(state, in, out any) (bool, any) { return state.(shelf).step(in.(input), out.(output)) },
	}
}

// after applies every call that was not refused.
func (s shelf) after(history []porcupine.Operation) shelf {
	for _, op := range history {
		if !op.Output.(output).refused {
			s = s.apply(op.Input.(input))
		}
	}
	return s
}
