// Measures a message's round trip, alone and beside a bulk transfer on the same session.
//
//   round-trip serve     prints a ticket, then echoes for one session
//   round-trip TICKET    prints the figures as one line of JSON

import Foundation
import Nearby
import NearbyResources

let options = Session.Options(reconnects: false, introducesMembers: false)

func serve(on node: Node) async throws {
  FileHandle.standardOutput.write(Data("\(try node.ticket)\n".utf8))
  let session: Session = node.makeSession(options)
  await node.invitations.next()?.accept(into: session)
  Task { for await message in session.messages { try await session.send(message.data) } }
  Task { for await offer in session.offers { try await offer.accept { _ in } } }
  for await event in session.events { if case .notConnected = event.state { return } }
}

/// Sorted round trips in milliseconds.
func roundTrips(in session: Session) async throws -> [Double] {
  var times: [Double] = []
  for _ in 0..<300 {
    let time: Duration = try await ContinuousClock().measure {
      try await session.send(Data(count: 64))
      guard await session.messages.next() != nil else { throw CancellationError() }
    }
    times.append(time / .milliseconds(1))
    try await Task.sleep(for: .milliseconds(5))
  }
  return times.sorted()
}

func measure(from node: Node, to ticket: Ticket) async throws {
  let session: Session = node.makeSession(options)
  let peer: Peer = try await session.invite(ticket)
  // Without this, a peer that died would leave the measurement waiting for an echo.
  Task { for await event in session.events { if case .notConnected = event.state { session.close() } } }
  let idle: [Double] = try await roundTrips(in: session)

  // Zeros would travel as holes and load nothing.
  let block = Data((0..<1 << 20).map { _ in UInt8.random(in: 0...255) })
  let endless: Resource = .bytes(AsyncStream<Data>(unfolding: { block }), named: "bulk")
  let transfer = Transfer()
  Task {
    try await session.send(endless, to: peer, options: SendOptions(compression: .off), transfer: transfer)
  }
  let start: ContinuousClock.Instant = .now
  let busy: [Double] = try await roundTrips(in: session)
  let rate = Double(transfer.progress.bytes) / 1e6 / ((.now - start) / .seconds(1))
  transfer.cancel()
  print(
    String(
      format: #"{"idle_median_ms": %.3f, "median_ms": %.3f, "p99_ms": %.3f, "bulk_mb_per_s": %.0f}"#,
      idle[idle.count / 2], busy[busy.count / 2], busy[busy.count * 99 / 100], rate))
}

do {
  guard CommandLine.arguments.count == 2 else {
    FileHandle.standardError.write(Data("usage: round-trip serve | round-trip TICKET\n".utf8))
    exit(2)
  }
  let argument: String = CommandLine.arguments[1]
  try await Node.run(.init(service: ServiceType("round-trip"), name: "round-trip", identity: .generate())) {
    node in
    if argument == "serve" {
      try await serve(on: node)
    } else {
      try await measure(from: node, to: Ticket(argument))
    }
  }
} catch {
  FileHandle.standardError.write(Data("round-trip: \(error)\n".utf8))
  exit(1)
}
