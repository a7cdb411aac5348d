// Package access decides who may call what: bearer tokens with roles and
// catalogs, and TLS. Its files are read again while the server runs.
package access

import (
	"context"

	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// role is a level of trust. Each includes those before it.
type role int

const (
	counts role = iota + 1
	read
	reserve
	staff
	admin
)

var roleNames = []string{counts: "counts", read: "read", reserve: "reserve", staff: "staff", admin: "admin"}

func (r role) String() string { return roleNames[r] }

var servicePath = "/" + inventoryv1.InventoryService_ServiceDesc.ServiceName + "/"

// required has the least role for each method. A method that is missing is denied to all.
var required = map[string]role{
	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      counts,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: counts,

	inventoryv1.InventoryService_GetSold_FullMethodName:      counts,
	inventoryv1.InventoryService_ListStock_FullMethodName:    counts,
	inventoryv1.InventoryService_WatchStock_FullMethodName:   counts,
	inventoryv1.InventoryService_WatchSeats_FullMethodName:   counts,
	inventoryv1.InventoryService_ListCatalogs_FullMethodName: counts,

	inventoryv1.InventoryService_GetReservation_FullMethodName:   read,
	inventoryv1.InventoryService_ListReservations_FullMethodName: read,
	inventoryv1.InventoryService_ReadEvents_FullMethodName:       read,
	inventoryv1.InventoryService_Audit_FullMethodName:            read,
	inventoryv1.InventoryService_GetMemory_FullMethodName:        read,
	inventoryv1.InventoryService_ListReaders_FullMethodName:      read,
	inventoryv1.InventoryService_CheckCursor_FullMethodName:      read,

	inventoryv1.InventoryService_Reserve_FullMethodName:       reserve,
	inventoryv1.InventoryService_BatchReserve_FullMethodName:  reserve,
	inventoryv1.InventoryService_Confirm_FullMethodName:       reserve,
	inventoryv1.InventoryService_BatchConfirm_FullMethodName:  reserve,
	inventoryv1.InventoryService_Release_FullMethodName:       reserve,
	inventoryv1.InventoryService_Extend_FullMethodName:        reserve,
	inventoryv1.InventoryService_ReturnItems_FullMethodName:   reserve,
	inventoryv1.InventoryService_ShipItems_FullMethodName:     reserve,
	inventoryv1.InventoryService_CreateReader_FullMethodName:  reserve,
	inventoryv1.InventoryService_AdvanceReader_FullMethodName: reserve,
	inventoryv1.InventoryService_FreezeCatalog_FullMethodName: reserve,
	inventoryv1.InventoryService_ReadCopy_FullMethodName:      reserve,

	inventoryv1.InventoryService_InitStock_FullMethodName:        staff,
	inventoryv1.InventoryService_AdjustStock_FullMethodName:      staff,
	inventoryv1.InventoryService_BatchAdjustStock_FullMethodName: staff,
	inventoryv1.InventoryService_SetTotal_FullMethodName:         staff,
	inventoryv1.InventoryService_AddRows_FullMethodName:          staff,
	inventoryv1.InventoryService_SetRules_FullMethodName:         staff,
	inventoryv1.InventoryService_UpdateCatalog_FullMethodName:    staff,

	inventoryv1.InventoryService_DeleteStock_FullMethodName:    admin,
	inventoryv1.InventoryService_DeleteCatalog_FullMethodName:  admin,
	inventoryv1.InventoryService_ThawCatalog_FullMethodName:    admin,
	inventoryv1.InventoryService_DeleteReader_FullMethodName:   admin,
	inventoryv1.InventoryService_WriteCopy_FullMethodName:      admin,
	inventoryv1.InventoryService_PrepareRestore_FullMethodName: admin,
	inventoryv1.InventoryService_FinishRestore_FullMethodName:  admin,
	inventoryv1.InventoryService_SealCatalog_FullMethodName:    admin,
}

// aboutAllCatalogs has the methods whose answers cannot be limited to some catalogs.
var aboutAllCatalogs = map[string]bool{inventoryv1.InventoryService_GetMemory_FullMethodName: true}

// IsStaff reports whether a call's token has at least the role staff.
func IsStaff(ctx context.Context) bool { return hasRole(ctx, staff) }

// IsAdmin reports whether a call's token has the role admin.
func IsAdmin(ctx context.Context) bool { return hasRole(ctx, admin) }

func hasRole(ctx context.Context, least role) bool {
	g := grantOf(ctx)
	return g != nil && g.role >= least
}
