// Command inventoryctl prepares, rehearses and runs a sale on inventoryd.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/display"
	"github.com/inventoryd/inventoryd/internal/version"
)

const description = `Prepare, rehearse and run a sale on inventoryd.

Examples:

	inventoryctl init sneaker 100
	inventoryctl reserve sneaker=2 --buyer ada
	inventoryctl sold sneaker

Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 refused, 4 outcome unknown, 5 a check failed, 6 not found.`

type commandLine struct {
	globals
	Version kong.VersionFlag `help:"Print the version."`

	Init        initCmd        `cmd:"" group:"Stock" help:"Create a SKU."`
	Sold        soldCmd        `cmd:"" group:"Stock" help:"Show the counts of one SKU or several."`
	List        listCmd        `cmd:"" group:"Stock" help:"List the SKUs with their counts and rules."`
	Watch       watchCmd       `cmd:"" group:"Stock" help:"Show live counts."`
	Seats       seatsCmd       `cmd:"" group:"Stock" help:"Draw the seat map of a SKU."`
	AddRows     addRowsCmd     `cmd:"" group:"Stock" help:"Append rows of seats to a SKU."`
	Adjust      adjustCmd      `cmd:"" group:"Stock" help:"Add or remove units of one SKU, or of several in one step."`
	Transfer    transferCmd    `cmd:"" group:"Stock" help:"Move units from one SKU to another."`
	SetTotal    setTotalCmd    `cmd:"" group:"Stock" help:"Set a SKU's total from a recount."`
	SetOnHand   setOnHandCmd   `cmd:"" group:"Stock" help:"Set a SKU's total from a count of its shelf."`
	SetRules    setRulesCmd    `cmd:"" group:"Stock" help:"Change the limits, times or pause of SKUs."`
	DeleteStock deleteStockCmd `cmd:"" group:"Stock" help:"Remove a SKU that has nothing held or sold."`
	Import      importCmd      `cmd:"" group:"Stock" help:"Create or update SKUs from a CSV file or a workbook."`
	UndoImport  undoImportCmd  `cmd:"" group:"Stock" help:"Take back what an import --update changed."`
	Export      exportCmd      `cmd:"" group:"Stock" help:"Write the SKUs as CSV."`

	Reserve      reserveCmd      `cmd:"" group:"Reservations" help:"Sell, hold, exchange or wait for a cart."`
	BatchReserve batchReserveCmd `cmd:"" group:"Reservations" help:"Sell or hold many carts, read as JSON."`
	Await        awaitCmd        `cmd:"" group:"Reservations" help:"Wait until a waiter has its offer."`
	Confirm      confirmCmd      `cmd:"" group:"Reservations" help:"Turn holds into sales."`
	Release      releaseCmd      `cmd:"" group:"Reservations" help:"Give a hold's units back, or leave the waiting list."`
	Extend       extendCmd       `cmd:"" group:"Reservations" help:"Give a hold more time."`
	Ship         shipCmd         `cmd:"" group:"Reservations" help:"Mark sold units as gone from the shelf."`
	Return       returnCmd       `cmd:"" group:"Reservations" help:"Put sold units back."`
	Reservation  reservationCmd  `cmd:"" group:"Reservations" help:"Look up a reservation."`
	Reservations reservationsCmd `cmd:"" group:"Reservations" help:"List reservations."`
	Orders       ordersCmd       `cmd:"" group:"Reservations" help:"List a buyer's orders."`
	CancelOrders cancelOrdersCmd `cmd:"" group:"Reservations" help:"Cancel the orders of a buyer, a SKU or a whole catalog."`

	Status        statusCmd        `cmd:"" group:"Catalogs" help:"Show every catalog's counts, sell rate and alarms."`
	Catalogs      catalogsCmd      `cmd:"" group:"Catalogs" help:"List the catalogs."`
	UpdateCatalog updateCatalogCmd `cmd:"" group:"Catalogs" help:"Change the rules or retention of the whole catalog."`
	DeleteCatalog deleteCatalogCmd `cmd:"" group:"Catalogs" help:"Remove the catalog and everything in it."`

	Backup  backupCmd  `cmd:"" group:"Recovery" help:"Write the catalog to a file, also in mid-sale."`
	Restore restoreCmd `cmd:"" group:"Recovery" help:"Put a catalog back from a backup or from PostgreSQL."`
	Move    moveCmd    `cmd:"" group:"Recovery" help:"Move the catalog to another deployment, also in mid-sale."`
	Freeze  freezeCmd  `cmd:"" group:"Recovery" help:"Stop all orders, payments and expiries."`
	Thaw    thawCmd    `cmd:"" group:"Recovery" help:"Let a frozen catalog sell again."`

	Events        eventsCmd        `cmd:"" group:"Ledger" help:"Print the ledger."`
	Audit         auditCmd         `cmd:"" group:"Ledger" help:"Check the counts against the ledger."`
	Sales         salesCmd         `cmd:"" group:"Ledger" help:"Write the sales and returns of a span of time as CSV."`
	Readers       readersCmd       `cmd:"" group:"Ledger" help:"List the named readers with their lag."`
	CreateReader  createReaderCmd  `cmd:"" group:"Ledger" help:"Create a reader, which retention never prunes past."`
	AdvanceReader advanceReaderCmd `cmd:"" group:"Ledger" help:"Move a reader forward."`
	DeleteReader  deleteReaderCmd  `cmd:"" group:"Ledger" help:"Remove a reader."`

	Sync       syncCmd       `cmd:"" group:"Tools" help:"Copy orders, stock and the ledger into PostgreSQL."`
	Load       loadCmd       `cmd:"" group:"Tools" help:"Rehearse a sale under load, and check the result."`
	Completion completionCmd `cmd:"" group:"Tools" help:"Print the script for shell completion."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish; a second one ends the process.
	context.AfterFunc(ctx, stop)
	err := run(ctx, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "inventoryctl:", display.Safe(explain(err)))
	}
	os.Exit(exitCodeOf(err))
}

func helpVars() kong.Vars {
	return kong.Vars{"version": "inventoryctl " + version.String(), "kinds": kindNames()}
}

func run(ctx context.Context, args []string) error {
	var line commandLine
	parser := kong.Must(&line,
		kong.Name("inventoryctl"),
		kong.Description(description),
		helpVars(),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.TypeMapper(reflect.TypeFor[int64](), kong.MapperFunc(decodeDecimal)),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(decodeDuration)),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.IgnoreFields(otherCommands(args)...),
	)
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	// The parser would replace invalid UTF-8 with U+FFFD, and so name another SKU.
	if slices.ContainsFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }) {
		return withExit(exitUsage, errors.New("an argument is not valid UTF-8"))
	}
	command, err := parser.Parse(args)
	if err == nil {
		err = refuseEmptyFlags(command)
	}
	if err != nil {
		return withExit(exitUsage, fmt.Errorf("%s (see --help)", hidePasswords(err.Error(), args)))
	}
	s := newConsole(line.globals)
	// A command that takes a catalog gets one that is connected.
	if err := command.BindToProvider(s.catalog); err != nil {
		return err
	}
	err = s.explainDeletion(ctx, command.Run(s))
	return errors.Join(err, s.close())
}

// hidePasswords takes out of a message the arguments that may have a database's password. The
// parser quotes any argument that it cannot place.
func hidePasswords(message string, args []string) string {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if isDatabase(arg) {
			message = strings.NewReplacer(arg, "POSTGRES_URL", strconv.Quote(arg), "POSTGRES_URL").Replace(message)
		}
	}
	return message
}

// otherCommands returns a pattern that matches the fields of every command except the one named by
// the first argument, so that their parsers need not be built. That speeds up a short run. It
// returns none if the first argument is no command.
func otherCommands(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	words := strings.Split(args[0], "-") // kong derives set-total from SetTotal
	for i, word := range words {
		if word == "" || word != strings.ToLower(word) {
			return nil
		}
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	var commands []string
	for field := range reflect.TypeFor[commandLine]().Fields() {
		if _, ok := field.Tag.Lookup("cmd"); ok {
			commands = append(commands, field.Name)
		}
	}
	at := slices.Index(commands, strings.Join(words, ""))
	if at < 0 {
		return nil
	}
	return []string{`^commandLine\.(` + strings.Join(slices.Delete(commands, at, at+1), "|") + `)$`}
}

// refuseEmptyFlags rejects an empty flag, which usually comes from an unset shell variable. If it
// counted as no value, an empty --id would sell again on each run, and an empty --tls-ca would
// turn TLS off.
func refuseEmptyFlags(command *kong.Context) error {
	for _, step := range command.Path {
		flag := step.Flag
		if flag == nil || flag.Tag.Has("may-be-empty") {
			continue
		}
		if value := reflect.Indirect(flag.Target); (value.Kind() == reflect.String || value.Kind() == reflect.Slice) && value.Len() == 0 {
			return fmt.Errorf("--%s is empty: give it a value or leave it out", flag.Name)
		}
	}
	return nil
}
