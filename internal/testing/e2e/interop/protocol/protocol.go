// Package protocol defines the JSON lines between the conformance suite and each client's driver.
// sdk/CONFORMANCE.md says how a driver is installed and run.
package protocol

// Command is one line of a driver's input. It has exactly one of Steps, Sale, Ledger and Watch.
type Command struct {
	Tag    int      `json:"tag"`
	Client Settings `json:"client"`
	// Steps run one after another. The actions of a step run concurrently, at least 1,000 at a time.
	// The reply has Results in the same shape.
	Steps  [][]Action `json:"steps,omitempty"`
	Sale   *Sale      `json:"sale,omitempty"`
	Ledger *Ledger    `json:"ledger,omitempty"`
	Watch  *Watch     `json:"watch,omitempty"`
}

// Settings are those of the client. One that is absent keeps the client's default.
type Settings struct {
	Addresses []string `json:"addresses"`
	Token     string   `json:"token,omitempty"`
	// CAFile turns TLS on, and CertFile and KeyFile make it mutual. All are PEM, and the key is PKCS #8.
	CAFile           string `json:"caFile,omitempty"`
	CertFile         string `json:"certFile,omitempty"`
	KeyFile          string `json:"keyFile,omitempty"`
	AttemptTimeoutMs int    `json:"attemptTimeoutMs,omitempty"`
	RetryForMs       int    `json:"retryForMs,omitempty"`
}

// Action is one call of the client. It has exactly one field.
type Action struct {
	Reserve *Order   `json:"reserve,omitempty"`
	Confirm *Payment `json:"confirm,omitempty"`
	Call    *Call    `json:"call,omitempty"`
}

// Order is a call of reserve.
type Order struct {
	Catalog  string            `json:"catalog"`
	ID       string            `json:"id,omitempty"`
	Items    []Item            `json:"items"`
	Buyer    string            `json:"buyer,omitempty"`
	HoldMs   int               `json:"holdMs,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	IsRetry  bool              `json:"isRetry,omitempty"`
}

// Item is a line of a cart.
type Item struct {
	SKU          string   `json:"sku"`
	Quantity     int64    `json:"quantity"`
	Alternatives []string `json:"alternatives,omitempty"`
}

// Payment is a call of confirm.
type Payment struct {
	Catalog string `json:"catalog"`
	ID      string `json:"id"`
}

// Call is any unary RPC, by the client's generic way.
type Call struct {
	Method  string `json:"method"`            // such as "GetSold"
	Request []byte `json:"request,omitempty"` // in protobuf's binary form
}

// Sale runs buyers who each hold one unit for ten minutes under a new id, confirm it, pause and
// start again. A buyer stops when refused, or when ForMs is set and has passed. After an unknown
// outcome the buyer repeats that call with the same id, a reserve with isRetry. A failure stops the
// buyer, and becomes the reply's Error. The reply has Wins and Seconds.
type Sale struct {
	Catalog string `json:"catalog"`
	SKU     string `json:"sku"`
	Buyers  int    `json:"buyers"`
	PauseMs int    `json:"pauseMs,omitempty"`
	ForMs   int    `json:"forMs,omitempty"`
	// Plain uses the language's generated stub on one channel to the first address in place of the
	// client: a Reserve and a Confirm for each checkout, with no token, TLS or retries.
	Plain bool `json:"plain,omitempty"`
}

// Ledger reads events, and replies with the Sequence of each. It leaves the loop after it has
// replied for an event whose reason is "stop".
type Ledger struct {
	Catalog string `json:"catalog"`
	Cursor  string `json:"cursor,omitempty"`
	Follow  bool   `json:"follow,omitempty"`
	FromEnd bool   `json:"fromEnd,omitempty"`
}

// Watch watches one SKU, and replies with each Total. It leaves the loop after it has replied with UntilTotal.
type Watch struct {
	Catalog    string `json:"catalog"`
	SKU        string `json:"sku"`
	UntilTotal int64  `json:"untilTotal"`
}

// Reply is one line of a driver's output.
type Reply struct {
	Tag      int   `json:"tag"`
	Sequence int64 `json:"sequence,omitempty"`
	Total    int64 `json:"total,omitempty"`

	// Done marks a command's last reply, which alone has the fields below.
	Done    bool       `json:"done,omitempty"`
	Results [][]Result `json:"results,omitempty"`
	Wins    int64      `json:"wins,omitempty"`    // the checkouts that were confirmed
	Seconds float64    `json:"seconds,omitempty"` // from the first buyer's start to the last one's end
	// Error is what ended the command early, such as a stream's error or settings that the client refused.
	Error *Result `json:"error,omitempty"`
}

// Kind says which type a result has.
type Kind string

// Crashed is any error that is none of the client's three.
const (
	OK      Kind = "ok"
	Refused Kind = "refused"
	Failed  Kind = "failed"
	Unknown Kind = "unknown"
	Crashed Kind = "crashed"
)

// Result is what a call returned or raised.
type Result struct {
	Kind Kind `json:"kind"`
	// ID is the id of the reservation, the refusal or the unknown outcome.
	ID string `json:"id,omitempty"`
	// State is the reservation's, or the one that a failure names.
	State int32 `json:"state,omitempty"`
	// Response is the answer to a Call, in protobuf's binary form.
	Response []byte `json:"response,omitempty"`
	// Outcome and Available are a refusal's.
	Outcome   int32 `json:"outcome,omitempty"`
	Available int64 `json:"available,omitempty"`
	// Code and Reason are a failure's.
	Code   uint32 `json:"code,omitempty"`
	Reason int32  `json:"reason,omitempty"`
	// Message is any error's text.
	Message string `json:"message,omitempty"`
}
