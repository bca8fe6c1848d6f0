package store

import (
	"context"
	"database/sql/driver"
	"fmt"
)

// mostStatements bounds those that are kept, since the text of a few queries holds their values.
const mostStatements = 128

// preparing connects to SQLite, and keeps each statement compiled. Compiling one costs more than running it.
type preparing struct{ driver.Connector }

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// preparedConn needs no lock: database/sql makes one call on a connection at a time.
type preparedConn struct {
	sqliteConn
	// idle holds statements by their text. One whose rows are being read is not in it.
	idle map[string]statement
}

func (p preparing) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := p.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	full, ok := conn.(sqliteConn)
	if !ok {
		conn.Close()
		return nil, fmt.Errorf("the driver's %T lacks a method", conn)
	}
	return &preparedConn{full, map[string]statement{}}, nil
}

func (c *preparedConn) take(ctx context.Context, query string) (statement, error) {
	if kept := c.idle[query]; kept != nil {
		delete(c.idle, query)
		return kept, nil
	}
	prepared, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	full, ok := prepared.(statement)
	if !ok {
		prepared.Close()
		return nil, fmt.Errorf("the driver's %T lacks a method", prepared)
	}
	return full, nil
}

// giveBack keeps a statement unless its last use failed.
func (c *preparedConn) giveBack(query string, used statement, err error) {
	if err != nil || c.idle[query] != nil {
		used.Close()
		return
	}
	if len(c.idle) == mostStatements {
		c.dropAll()
	}
	c.idle[query] = used
}

func (c *preparedConn) dropAll() {
	for _, kept := range c.idle {
		kept.Close()
	}
	clear(c.idle)
}

func (c *preparedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	prepared, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	outcome, err := prepared.ExecContext(ctx, args)
	c.giveBack(query, prepared, err)
	return outcome, err
}

func (c *preparedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	prepared, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := prepared.QueryContext(ctx, args)
	if err != nil {
		c.giveBack(query, prepared, err)
		return nil, err
	}
	return preparedRows{rows, func(err error) { c.giveBack(query, prepared, err) }}, nil
}

func (c *preparedConn) Close() error {
	c.dropAll()
	return c.sqliteConn.Close()
}

type preparedRows struct {
	driver.Rows
	closed func(error)
}

func (r preparedRows) Close() error {
	err := r.Rows.Close()
	r.closed(err)
	return err
}
