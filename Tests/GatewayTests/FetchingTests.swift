import FerryTestSupport
import Nearby
import NearbyHTTP
import NearbyPlatform
import NearbyResources
import Testing

/// Resources from a URL, served by Python's own HTTP server.
struct FetchingTests {
  let files: Scratch
  let spool: Scratch
  let server: TestProcess
  let base: String

  init() async throws {
    try requireLab()
    files = try Scratch()
    spool = try Scratch(capacity: 2 << 20)
    try files.write("city map.bin", randomBytes: 1_000_000)
    try files.write("moved/index.html", "moved")
    try files.write("large", randomBytes: 3 << 20)
    server = try TestProcess([
      "python3", "-um", "http.server", "--bind", "127.0.0.1", "--directory", files.path, "0",
    ])
    base = try await eventually("the server's port") { [server] in
      server.output.firstMatch(of: /http:\/\/127.0.0.1:\d+\//).map { String($0.output) }
    }
  }

  @Test func aFetchedResourceReachesAPeerAndLeavesNoFile() async throws {
    let arrived = try Scratch()
    func node(_ name: String) throws -> Node.Configuration {
      try Node.Configuration(service: ServiceType("fetching"), name: name, identity: .generate())
    }
    try await Node.run(node("bob")) { bob in
      let address = Address(host: "127.0.0.1", port: try bob.listen())
      async let received: Void = {
        let session = bob.makeSession()
        await bob.invitations.next()?.accept(into: session)
        for await offer in session.offers {
          _ = try await offer.accept(into: Inbox(at: arrived.localPath()))
          return
        }
      }()
      try await Node.run(node("alice")) { alice in
        let session = alice.makeSession()
        let peer = try await session.invite(addresses: [address], expecting: bob.peer.id)
        let fetched = Locked<Int64>(0)
        let receipt = try await Resource.fetching(
          base + "city%20map.bin?v=2", in: spool.localPath(),
          progress: { count in fetched.withLock { $0 = count } }
        ) { try await session.send($0, to: peer) }
        #expect(receipt.bytes == 1_000_000 && fetched.withLock { $0 } == 1_000_000)
      }
      try await received
    }
    #expect(try arrived.read("city map.bin") == files.read("city map.bin"))
    #expect(spool.list() == [])
  }

  @Test func aRedirectIsFollowed() async throws {
    let size = try await Resource.fetching(base + "moved", in: spool.localPath()) {
      try await $0.scanned().totalBytes
    }
    #expect(size == 5)
  }

  @Test func failuresHaveTheirOwnCodesAndHideTheQuery() async throws {
    let cases: [(String, NearbyError.Code)] = [
      (base + "absent", .sourceUnreadable), (base + "large", .noSpace),
      ("file://localhost" + files["large"], .invalidArgument), ("not a URL", .invalidArgument),
    ]
    for (url, code) in cases {
      let error = await #expect(throws: NearbyError.self) {
        try await Resource.fetching(url + "?key=secret", in: spool.localPath()) { _ in }
      }
      #expect(error?.code == code && error?.message.contains("secret") == false)
    }
    #expect(spool.list() == [])
  }

  @Test func cancellingStopsAFetchThatHangs() async throws {
    server.signal(19)
    let fetch = Task { try await Resource.fetching(base + "large", in: spool.localPath()) { _ in } }
    try await waitUntil("the fetch to begin") { !spool.list().isEmpty }
    fetch.cancel()
    await #expect(throws: CancellationError.self) { try await fetch.value }
    #expect(spool.list() == [])
  }
}
