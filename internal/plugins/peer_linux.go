package plugins

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// socketTable lists each TCP socket with its owner.
var socketTable = "/proc/net/tcp"

func openSocketTable() (*os.File, error) {
	table, err := os.Open(socketTable)
	if err != nil {
		err = fmt.Errorf("plunge keeps other users off a provider's port by looking up each caller, and cannot: %w; let this process read that file", err)
	}
	return table, err
}

// canCheckPeers returns the error that checkPeer would give for any connection.
func canCheckPeers() error {
	table, err := openSocketTable()
	if err != nil {
		return err
	}
	return table.Close()
}

// checkPeer returns nil if the other end of a loopback connection is a socket of this user's.
func checkPeer(conn net.Conn) error {
	table, err := openSocketTable()
	if err != nil {
		return err
	}
	defer table.Close()
	const localColumn, remoteColumn, stateColumn, userColumn, established = 1, 2, 3, 7, "01"
	peer, own := procAddress(conn.RemoteAddr()), procAddress(conn.LocalAddr())
	lines := bufio.NewScanner(table)
	for lines.Scan() {
		row := strings.Fields(lines.Text())
		if len(row) <= userColumn || row[localColumn] != peer || row[remoteColumn] != own || row[stateColumn] != established {
			continue
		}
		if row[userColumn] != strconv.Itoa(os.Geteuid()) {
			return fmt.Errorf("it came from the user with ID %s", row[userColumn])
		}
		return nil
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return fmt.Errorf("%s does not list it, so plunge cannot tell which user it came from", socketTable)
}

func procAddress(address net.Addr) string {
	tcp := address.(*net.TCPAddr)
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(tcp.IP.To4()), tcp.Port)
}
