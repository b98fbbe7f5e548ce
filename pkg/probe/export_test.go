package probe

import "time"

// AgeConnection makes the Prober's connection older.
func (p *Prober) AgeConnection(by time.Duration) { p.client.connected = p.client.connected.Add(-by) }
