package rival

import (
	"context"
	"errors"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

const (
	sweepEvery = 100 * time.Millisecond
	sweepHolds = 500
	// With many catalogs each is swept less often, so that the sweep costs the sale next to nothing.
	sweepCatalogs = 10
	// catalogsKey is the set of catalogs to sweep.
	catalogsKey = "rival:catalogs"
)

// The numbers that hold.lua returns.
const (
	overLimit = -1
	soldOut   = 0
)

var (
	holdScript   = script("hold")
	payScript    = script("pay")
	expireScript = script("expire")
)

// HoldServer is one replica of the usual design for a real checkout: one script for
// the hold and one for the payment, with a retry record, a buyer tally, an expiry
// index and a ledger. It takes only holds, and a cart names each SKU once.
type HoldServer struct {
	inventoryv1.UnimplementedInventoryServiceServer
	pool *redis.Pool
	stop context.CancelFunc
}

// NewHoldServer returns a replica that ends overdue holds until it is closed.
func NewHoldServer(config Config) *HoldServer {
	ctx, stop := context.WithCancel(context.Background())
	s := &HoldServer{pool: newPool(config), stop: stop}
	go func() {
		for tick := time.Tick(sweepEvery); ctx.Err() == nil; <-tick {
			if err := s.sweep(); err != nil && ctx.Err() == nil {
				log.Print("sweep: ", err)
			}
		}
	}()
	return s
}

// Close closes the connections to Redis.
func (s *HoldServer) Close() error {
	s.stop()
	return s.pool.Close()
}

func stockKey(catalog string) string  { return "rival:" + catalog + ":stock" }
func buyersKey(catalog string) string { return "rival:" + catalog + ":buyers" }
func expiryKey(catalog string) string { return "rival:" + catalog + ":expiry" }

// holdKeys starts the arguments of a script, and has room for a cart of one line.
func holdKeys(catalog string) redis.Args {
	return append(make(redis.Args, 0, 12), 5, stockKey(catalog), recordsKey(catalog), buyersKey(catalog), expiryKey(catalog), ledgerKey(catalog))
}

func (s *HoldServer) sweep() error {
	conn := s.pool.Get()
	defer conn.Close()
	catalogs, err := redis.Strings(conn.Do("SRANDMEMBER", catalogsKey, sweepCatalogs))
	for _, catalog := range catalogs {
		for ended := sweepHolds; ended == sweepHolds && err == nil; {
			ended, err = redis.Int(expireScript.Do(conn, append(holdKeys(catalog), time.Now().UnixMilli(), sweepHolds)...))
		}
	}
	return err
}

func (s *HoldServer) Reserve(_ context.Context, order *inventoryv1.ReserveRequest) (*inventoryv1.ReserveResponse, error) {
	if order.Hold == nil || len(order.Items) == 0 {
		return nil, status.Error(codes.Unimplemented, "this technique takes only holds of at least one line")
	}
	now := time.Now()
	end := now.Add(order.Hold.AsDuration())
	args := append(holdKeys(order.Catalog), order.ReservationId, now.UnixMilli(), end.UnixMilli(), order.BuyerId)
	for _, line := range order.Items {
		args = append(args, line.Sku, line.Quantity)
	}
	conn := s.pool.Get()
	defer conn.Close()
	reply, err := holdScript.Do(conn, args...)
	if err != nil {
		return nil, err
	}
	if record, known := reply.([]byte); known {
		return replay(order, parseRecord(order.ReservationId, string(record)))
	}
	if reply == int64(overLimit) {
		return &inventoryv1.ReserveResponse{Outcome: inventoryv1.Outcome_OUTCOME_BUYER_LIMIT, Refusal: &inventoryv1.Refusal{}}, nil
	}
	response := answer(order, reply != int64(soldOut))
	if hold := response.Reservation; hold != nil {
		hold.State, hold.ExpireTime = inventoryv1.State_STATE_HELD, timestamppb.New(end)
	}
	return response, nil
}

func replay(order *inventoryv1.ReserveRequest, first *inventoryv1.Reservation) (*inventoryv1.ReserveResponse, error) {
	sameLine := func(a, b *inventoryv1.Item) bool { return a.Sku == b.Sku && a.Quantity == b.Quantity }
	if first.BuyerId != order.BuyerId || !slices.EqualFunc(first.Items, order.Items, sameLine) {
		return nil, status.Error(codes.AlreadyExists, "the id was used for another order")
	}
	outcome := inventoryv1.Outcome_OUTCOME_RESERVED
	if first.State == inventoryv1.State_STATE_EXPIRED {
		outcome = inventoryv1.Outcome_OUTCOME_ENDED
	}
	return &inventoryv1.ReserveResponse{Outcome: outcome, Reservation: first, Replayed: true}, nil
}

func (s *HoldServer) Confirm(_ context.Context, r *inventoryv1.ConfirmRequest) (*inventoryv1.ConfirmResponse, error) {
	conn := s.pool.Get()
	defer conn.Close()
	record, err := redis.String(payScript.Do(conn, append(holdKeys(r.Catalog), r.ReservationId, time.Now().UnixMilli())...))
	if errors.Is(err, redis.ErrNil) {
		return nil, status.Error(codes.NotFound, "no such reservation")
	} else if err != nil {
		return nil, err
	}
	sale := parseRecord(r.ReservationId, record)
	if sale.State != inventoryv1.State_STATE_SOLD {
		return nil, status.Error(codes.FailedPrecondition, "the hold has expired")
	}
	return &inventoryv1.ConfirmResponse{Reservation: sale}, nil
}

var states = map[string]inventoryv1.State{
	"H": inventoryv1.State_STATE_HELD, "S": inventoryv1.State_STATE_SOLD, "E": inventoryv1.State_STATE_EXPIRED,
}

// parseRecord reads the state, the two times, the buyer and the lines that hold.lua joined.
func parseRecord(id, record string) *inventoryv1.Reservation {
	fields := strings.Split(record, "\t")
	r := &inventoryv1.Reservation{
		ReservationId: id, State: states[fields[0]], BuyerId: fields[3],
		CreateTime: timestamppb.New(time.UnixMilli(number(fields[1]))),
	}
	if r.State != inventoryv1.State_STATE_SOLD {
		r.ExpireTime = timestamppb.New(time.UnixMilli(number(fields[2])))
	}
	for line := range slices.Chunk(fields[4:], 2) {
		r.Items = append(r.Items, &inventoryv1.Item{Sku: line[0], Quantity: number(line[1])})
	}
	return r
}

// number reads what this package wrote, so it cannot fail.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (s *HoldServer) InitStock(_ context.Context, r *inventoryv1.InitStockRequest) (*inventoryv1.InitStockResponse, error) {
	conn := s.pool.Get()
	defer conn.Close()
	err := errors.Join(conn.Send("SADD", catalogsKey, r.Catalog), conn.Send("HSETNX", stockKey(r.Catalog), "left:"+r.Sku, r.GetQuantity()))
	created, last := redis.Bool(conn.Do("HSETNX", stockKey(r.Catalog), "total:"+r.Sku, r.GetQuantity()))
	return &inventoryv1.InitStockResponse{Created: created}, errors.Join(err, last)
}

// UpdateCatalog sets the buyer limit, which is the only rule.
func (s *HoldServer) UpdateCatalog(_ context.Context, r *inventoryv1.UpdateCatalogRequest) (*inventoryv1.UpdateCatalogResponse, error) {
	conn := s.pool.Get()
	defer conn.Close()
	_, err := conn.Do("HSET", stockKey(r.Catalog), "limit", r.GetRules().GetPerBuyerLimit())
	return &inventoryv1.UpdateCatalogResponse{}, err
}

func (s *HoldServer) GetSold(_ context.Context, r *inventoryv1.GetSoldRequest) (*inventoryv1.GetSoldResponse, error) {
	conn := s.pool.Get()
	defer conn.Close()
	counts, err := redis.Int64s(conn.Do("HMGET", stockKey(r.Catalog), "total:"+r.Sku, "left:"+r.Sku, "sold:"+r.Sku))
	if err != nil {
		return nil, err
	}
	total, left, sold := counts[0], counts[1], counts[2]
	return &inventoryv1.GetSoldResponse{Total: total, Available: left, Sold: sold, Held: total - left - sold}, nil
}
