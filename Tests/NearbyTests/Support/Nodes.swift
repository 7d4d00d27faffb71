import FerryTestSupport
import Foundation
import Nearby
import NearbyPlatform
import Testing

/// A type that no other test uses, since all share one loopback.
private func freshService() throws -> ServiceType {
  try ServiceType("t" + String(UInt64.random(in: 0 ... .max), radix: 36))
}

/// Configurations of one fresh service type, confined to loopback.
func configurations(_ names: String...) throws -> [Node.Configuration] { try configurations(names) }

func configurations(_ names: [String]) throws -> [Node.Configuration] {
  try requireLab()
  let service = try freshService()
  return try names.map {
    Node.Configuration(service: service, name: $0, identity: try .generate(), interfaces: ["lo"])
  }
}

/// Runs `body` while all the nodes run, and fails instead of hanging.
func withNodes(
  _ configurations: [Node.Configuration], _ body: @escaping @Sendable ([Node]) async throws -> Void
) async throws {
  @Sendable func run(after running: [Node]) async throws {
    guard running.count < configurations.count else { return try await body(running) }
    try await Node.run(configurations[running.count]) { try await run(after: running + [$0]) }
  }
  try await withThrowingTaskGroup(of: Void.self) { group in
    group.addTask { try await run(after: []) }
    group.addTask {
      try await Task.sleep(for: patience * 2)
      throw TestFailure("the test did not finish")
    }
    defer { group.cancelAll() }
    try await group.next()
  }
}

/// Starts `ferry receive`, hidden and on loopback.
func startReceiver(in home: Scratch) async throws -> (process: TestProcess, port: UInt16) {
  try requireLab()
  let process = try TestProcess([
    ferryExecutable, "--home", home.path, "--json", "receive", "--hidden", "--interface", "lo", "--port", "0",
  ])
  return (process, UInt16(try #require(try await process.waitForEvent("ready").number("port"))))
}

/// Alice's session, which has invited Bob's.
struct Pair: Sendable {
  let alice: Node
  let bob: Node
  let near: Session
  let far: Session
}

func withPair(
  _ configurations: [Node.Configuration]? = nil, options: Session.Options = .init(),
  _ body: @escaping @Sendable (Pair) async throws -> Void
) async throws {
  try await withNodes(configurations ?? NearbyTests.configurations("alice", "bob")) { nodes in
    let pair = Pair(
      alice: nodes[0], bob: nodes[1], near: nodes[0].makeSession(options), far: nodes[1].makeSession(options))
    try await pair.near.add(pair.bob, into: pair.far)
    try await body(pair)
  }
}

extension Node {
  var loopback: Address { get throws { Address(host: "127.0.0.1", port: try listen()) } }

  func nextInvitation() async throws -> Invitation { try #require(await invitations.next()) }
}

extension Session {
  /// Invites `node`, which accepts into `session`.
  func add(_ node: Node, into session: Session, at address: Address? = nil) async throws {
    let address = try address ?? node.loopback
    async let invited = invite(addresses: [address], expecting: node.peer.id, timeout: patience)
    #expect(try await node.nextInvitation().accept(into: session))
    #expect(try await invited == node.peer)
  }

  func send(_ text: String, to peers: [Peer]? = nil) async throws {
    try await send(Data(text.utf8), to: peers)
  }

  func nextText() async throws -> String {
    String(decoding: try #require(await messages.next()).data, as: UTF8.self)
  }

  func nextStream() async throws -> ByteStream { try #require(await streams.next()) }

  /// Reads events until a peer reaches `state`.
  func reach(_ state: PeerEvent.State) async throws {
    while try #require(await events.next()).state != state {}
  }

  /// Reads events until a peer leaves, and returns why.
  func nextDeparture() async throws -> NearbyError {
    while true {
      if case .notConnected(let reason) = try #require(await events.next()).state { return reason }
    }
  }
}

extension ByteStream {
  func readToEnd() async throws -> Data { try await reduce(into: Data()) { $0 += $1 } }
}

/// The error that `body` must throw.
func failure<Value>(of body: () async throws -> Value) async throws -> NearbyError {
  do {
    _ = try await body()
  } catch let error as NearbyError {
    return error
  }
  throw TestFailure("no error was thrown")
}

func randomData(_ count: Int, seed: UInt64 = 1) -> Data {
  var generator = SeededGenerator(seed: seed)
  return Data(generator.bytes(count))
}

/// Waits until a sender has stopped getting anywhere, and returns how far it got.
func stalledCount(_ progress: Locked<Int>, atLeast minimum: Int) async throws -> Int {
  try await eventually("the sender to stall") {
    let before = progress.withLock { $0 }
    try await Task.sleep(for: .milliseconds(200))
    return before >= minimum && progress.withLock { $0 } == before ? before : nil
  }
}

/// Sets this process's limit on open files. Only for use within `inOwnProcess`.
func limitDescriptors(to count: Int) async throws {
  let outcome = try await TestProcess(["prlimit", "--pid", "\(getpid())", "--nofile=\(count):"]).finish()
  #expect(outcome.status == 0)
}

/// What each of this process's descriptors refers to.
func openDescriptors() throws -> [String] {
  try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").compactMap {
    try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/\($0)")
  }
}
