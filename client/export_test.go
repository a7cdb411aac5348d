package client

// CallsAtOnce is how many calls a catalog can have in flight: its batches, and one job that was
// sent directly because it had the only caller.
const CallsAtOnce = maxInFlight + 1

// Catalogs returns how many handles the client remembers.
func (c *Client) Catalogs() (n int) {
	for range c.catalogs.Range {
		n++
	}
	return n
}
