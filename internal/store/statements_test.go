package store

import (
	"database/sql"
	"fmt"
	"slices"
	"testing"
)

func TestAKeptStatementServesNestedFailedAndCountlessQueries(t *testing.T) {
	s, err := Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const query = "SELECT value FROM json_each(?)"
	var got []int
	err = s.transact(t.Context(), func(tx *sql.Tx) error {
		if err := tx.QueryRow(query, "not JSON").Scan(new(int)); err == nil {
			t.Error("bad JSON was read")
		}
		if err := tx.QueryRow(query, "[7, 8]").Scan(new(int)); err != nil {
			return err
		}
		rows, err := tx.Query(query, "[1, 2, 3]")
		if err != nil {
			return err
		}
		got, err = scanAll(rows, func(rows *sql.Rows) (outer int, err error) {
			for i := range mostStatements + 1 {
				if _, err := tx.Exec(fmt.Sprint("SELECT ", i)); err != nil {
					return 0, err
				}
			}
			var inner int
			if err := tx.QueryRow(query, "[10, 20]").Scan(&inner); err != nil {
				return 0, err
			}
			err = rows.Scan(&outer)
			return inner + outer, err
		})
		return err
	})
	if err != nil || !slices.Equal(got, []int{11, 12, 13}) {
		t.Errorf("got %v, %v", got, err)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
