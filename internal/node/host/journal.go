package host

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"
)

// JournalSocket is where journald takes entries.
const JournalSocket = "/run/systemd/journal/socket"

// Priority is a syslog level.
type Priority int

// The priorities in use.
const (
	PriorityError   Priority = 3
	PriorityWarning Priority = 4
	PriorityInfo    Priority = 6
)

// JournalEntry is one message about a pod.
type JournalEntry struct {
	Priority Priority
	// Pod and Networks are namespace/name.
	Pod         string
	Networks    []string
	ContainerID string
	Message     string
}

// Journal writes entries to the systemd journal at Socket, or failing that to Fallback.
// A CNI plugin needs it, since runtimes drop a plugin's standard error.
type Journal struct {
	Socket   string
	Fallback io.Writer
}

// Write never fails, and waits only briefly for a journal that is stuck.
func (j Journal) Write(entry JournalEntry) {
	message := entry.Message
	if entry.Pod != "" {
		message = "pod " + entry.Pod + ": " + message
	}
	data := appendField(nil, "SYSLOG_IDENTIFIER", "netlayer")
	data = appendField(data, "PRIORITY", strconv.Itoa(int(entry.Priority)))
	data = appendField(data, "MESSAGE", message)
	data = appendField(data, "NETLAYER_POD", entry.Pod)
	data = appendField(data, "NETLAYER_CONTAINER", entry.ContainerID)
	for _, network := range entry.Networks {
		data = appendField(data, "NETLAYER_NETWORK", network)
	}
	if j.send(data) != nil {
		fmt.Fprintln(j.Fallback, "netlayer:", message)
	}
}

func (j Journal) send(data []byte) error {
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: j.Socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)); err != nil {
		return err
	}
	_, err = conn.Write(data)
	return err
}

// appendField uses the form with a length, in which a newline cannot start another field.
func appendField(data []byte, name, value string) []byte {
	if value == "" {
		return data
	}
	data = append(data, name+"\n"...)
	data = binary.LittleEndian.AppendUint64(data, uint64(len(value)))
	return append(data, value+"\n"...)
}
