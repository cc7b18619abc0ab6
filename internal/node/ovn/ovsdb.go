package ovn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"
)

const timeout = 20 * time.Second

// errChanged means that someone else wrote between our read and our write.
var errChanged = errors.New("the database changed")

// database speaks the part of RFC 7047 that the mappings need. ovs-vsctl will
// not do: it cannot make a write depend on what was read, and a node whose
// Open vSwitch runs in a pod does not have it.
type database struct {
	conn    net.Conn
	replies *json.Decoder
}

// snapshot is what the database held at one moment.
type snapshot struct {
	externalIDs map[string]string
	bridges     []string
	// row is external_ids as the server sent it.
	row json.RawMessage
}

type operation struct {
	Op        string            `json:"op"`
	Table     string            `json:"table,omitempty"`
	Where     json.RawMessage   `json:"where,omitempty"`
	Columns   []string          `json:"columns,omitempty"`
	Until     string            `json:"until,omitempty"`
	Timeout   *int              `json:"timeout,omitempty"`
	Rows      []json.RawMessage `json:"rows,omitempty"`
	Mutations [][3]any          `json:"mutations,omitempty"`
	Durable   bool              `json:"durable,omitempty"`
}

type result struct {
	Rows    []json.RawMessage `json:"rows"`
	Error   string            `json:"error"`
	Details string            `json:"details"`
}

const (
	rootTable = "Open_vSwitch"
	everyRow  = "[]"
	// waitFailed is RFC 7047's error for a wait whose condition does not hold.
	waitFailed = "timed out"
)

// dial opens a connection whose requests must all end within the timeout.
func dial(ctx context.Context, socket string) (*database, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		conn.Close()
		return nil, err
	}
	return &database{conn, json.NewDecoder(conn)}, nil
}

func (db *database) read() (snapshot, error) {
	results, err := db.transact(
		operation{Op: "select", Table: rootTable, Where: []byte(everyRow), Columns: []string{"external_ids"}},
		operation{Op: "select", Table: "Bridge", Where: []byte(everyRow), Columns: []string{"name"}},
	)
	if err != nil {
		return snapshot{}, err
	}
	if len(results[0].Rows) == 0 {
		return snapshot{}, errors.New("the database is not initialised yet")
	}
	current := snapshot{externalIDs: map[string]string{}, row: results[0].Rows[0]}
	var pairs [][2]string
	root := struct {
		ExternalIDs [2]any `json:"external_ids"`
	}{[2]any{new(string), &pairs}}
	if err := json.Unmarshal(current.row, &root); err != nil {
		return snapshot{}, err
	}
	for _, pair := range pairs {
		current.externalIDs[pair[0]] = pair[1]
	}
	for _, row := range results[1].Rows {
		var bridge struct{ Name string }
		if err := json.Unmarshal(row, &bridge); err != nil {
			return snapshot{}, err
		}
		current.bridges = append(current.bridges, bridge.Name)
	}
	return current, nil
}

// write sets external_ids, removing those with an empty value. All of it reaches
// the disk or none, and none if external_ids is no longer what it was before.
func (db *database) write(before snapshot, values map[string]string) error {
	keys, pairs := []string{}, [][2]string{}
	for key, value := range values {
		keys = append(keys, key)
		if value != "" {
			pairs = append(pairs, [2]string{key, value})
		}
	}
	_, err := db.transact(
		operation{
			Op:      "wait",
			Table:   rootTable,
			Where:   []byte(everyRow),
			Columns: []string{"external_ids"},
			Until:   "==",
			Rows:    []json.RawMessage{before.row},
			Timeout: new(0),
		},
		operation{Op: "mutate", Table: rootTable, Where: []byte(everyRow), Mutations: [][3]any{
			{"external_ids", "delete", [2]any{"set", keys}},
			{"external_ids", "insert", [2]any{"map", pairs}},
		}},
		operation{Op: "commit", Durable: true},
	)
	return err
}

func (db *database) transact(operations ...operation) ([]result, error) {
	params := []any{rootTable} // the database has the name of its root table
	for _, op := range operations {
		params = append(params, op)
	}
	if err := json.NewEncoder(db.conn).Encode(map[string]any{
		"id": 0, "method": "transact", "params": params,
	}); err != nil {
		return nil, err
	}
	var reply struct {
		Result []result
		Error  json.RawMessage
	}
	if err := db.replies.Decode(&reply); err != nil {
		return nil, err
	}
	if len(reply.Result) < len(operations) {
		return nil, fmt.Errorf("the server refused the request: %s", reply.Error)
	}
	for _, r := range reply.Result {
		if r.Error == waitFailed {
			return nil, errChanged
		}
		if r.Error != "" {
			return nil, fmt.Errorf("%s: %s", r.Error, r.Details)
		}
	}
	return reply.Result, nil
}
