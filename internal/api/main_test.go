package api_test

import (
	"testing"

	"github.com/berth/berth/internal/postgres/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }
