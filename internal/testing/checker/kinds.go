package checker

// kind is one kind of step.
type kind struct {
	// weight is how often it is generated, before a game's profile is applied.
	weight   int
	generate func(*generator) Step
	// act does in the warehouse what the step is about, before its group is sent. It returns the call to send, if there is one.
	act func(*player, Step) (_ Step, send bool)
	// send makes the call. It may run beside others, so it must not change the player.
	send func(*player, Step) []answer
	// alone keeps it out of groups of simultaneous calls.
	alone bool
	// besidePrune lets it share a group with a prune. It must use no id anew, since only the listing afterwards shows which were free.
	besidePrune bool
}

const (
	doReserve       = "Reserve"
	doBatchReserve  = "BatchReserve"
	doConfirm       = "Confirm"
	doBatchConfirm  = "BatchConfirm"
	doRelease       = "Release"
	doExtend        = "Extend"
	doReturn        = "ReturnItems"
	doShip          = "ShipItems"
	doGet           = "GetReservation"
	doList          = "ListReservations"
	doInit          = "InitStock"
	doAddRows       = "AddRows"
	doDelete        = "DeleteStock"
	doAdjust        = "AdjustStock"
	doBatchAdjust   = "BatchAdjustStock"
	doCount         = "Count"
	doSetTotal      = "SetTotal"
	doSend          = "Send"
	doSetRules      = "SetRules"
	doUpdateCatalog = "UpdateCatalog"
	doListStock     = "ListStock"
	doAudit         = "Audit"
	doCreateReader  = "CreateReader"
	doAdvanceReader = "AdvanceReader"
	doDeleteReader  = "DeleteReader"
	doJump          = "Jump"
	doSweep         = "Sweep"
	doPrune         = "Prune"
	doFreeze        = "FreezeCatalog"
	doThaw          = "ThawCatalog"
	doCopy          = "ReadCopy"
	doBackup        = "Backup"
	doRestore       = "Restore"
	doRepeat        = "Repeat"
)

var kinds = map[string]kind{
	doReserve:      {weight: 24, generate: (*generator).order, act: (*player).pickExchange, send: (*player).reserve},
	doBatchReserve: {weight: 8, generate: (*generator).orders, act: (*player).pickBlocks, send: (*player).batchReserve},
	doConfirm:      {weight: 8, generate: (*generator).singlePayment, act: (*player).pickExpired, send: (*player).confirm},
	doBatchConfirm: {weight: 2, generate: (*generator).payments, send: (*player).batchConfirm},
	doRelease:      {weight: 10, generate: (*generator).oldOrder, send: (*player).release},
	doExtend:       {weight: 5, generate: (*generator).extension, send: (*player).extend},
	doGet:          {weight: 1, generate: (*generator).oldOrder, send: (*player).get},
	doList:         {weight: 1, generate: noFields, send: (*player).list, alone: true},

	doInit:          {weight: 2, generate: (*generator).anyStock, send: (*player).initStock},
	doAddRows:       {weight: 1, generate: (*generator).moreRows, send: (*player).addRows},
	doDelete:        {weight: 1, generate: (*generator).anySKU, send: (*player).deleteStock},
	doSetRules:      {weight: 4, generate: (*generator).stockRule, send: (*player).setRules},
	doUpdateCatalog: {weight: 1, generate: (*generator).catalogRule, send: (*player).updateCatalog},
	doListStock:     {weight: 2, generate: (*generator).listing, send: (*player).listStock},

	doShip:        {weight: 5, generate: (*generator).shipment, act: (*player).moveSale, send: (*player).ship, besidePrune: true},
	doReturn:      {weight: 5, generate: (*generator).giveBack, act: (*player).moveSale, send: (*player).returnItems, besidePrune: true},
	doAdjust:      {weight: 6, generate: (*generator).adjustment, act: (*player).moveStock, send: (*player).adjust},
	doBatchAdjust: {weight: 2, generate: (*generator).transfer, act: (*player).moveStock, send: (*player).batchAdjust},
	doCount:       {weight: 3, generate: (*generator).count, act: (*player).takeCount, send: (*player).count},
	doSetTotal:    {weight: 1, generate: (*generator).anySKU, act: (*player).takeTotal, send: (*player).setTotal, alone: true},
	doSend:        {weight: 10, generate: (*generator).sending, act: (*player).pickMessage},

	doAudit:         {weight: 1, generate: noFields, send: (*player).audit},
	doCreateReader:  {weight: 1, generate: (*generator).reader, send: (*player).createReader, alone: true},
	doAdvanceReader: {weight: 2, generate: (*generator).progress, send: (*player).advanceReader, alone: true},
	doDeleteReader:  {weight: 1, generate: (*generator).reader, send: (*player).deleteReader, alone: true},
	doJump:          {weight: 16, generate: (*generator).jump, send: (*player).jump, alone: true},
	doSweep:         {weight: 1, generate: noFields, send: (*player).sweep},
	doPrune:         {weight: 8, generate: noFields, send: (*player).prune, besidePrune: true},

	// Only addRecovery gives these a weight. A backup and a restore are several groups, which playAll leaves to backUp and restore.
	doFreeze:  {generate: noFields, send: (*player).freeze},
	doThaw:    {generate: noFields, act: (*player).tick, send: (*player).thaw},
	doCopy:    {generate: (*generator).copying, send: (*player).readCopy, besidePrune: true},
	doBackup:  {generate: (*generator).backup, alone: true},
	doRestore: {generate: (*generator).restore, alone: true},
	doRepeat:  {act: (*player).pickRepeats, alone: true},
}

func noFields(*generator) Step { return Step{} }
