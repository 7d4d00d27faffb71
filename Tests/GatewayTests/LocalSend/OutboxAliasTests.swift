import FerryTestSupport
import Testing

struct OutboxAliasTests {
  @Test func anOutboxSendsToAnAliasOnlyOnceTheUserHasConfirmedTheDevice() async throws {
    let desk = try await TestDevice("desk", on: LAN()[1])
    let identity = try await AppIdentity()
    try desk.home.write("Outbox/note.txt", "note")
    let watcher = try await desk.serve(["watch", "--to", "localsend:Strict Phone"])
    try await desk.host.waitUntilInLocalSendGroup()
    let phone = try await StrictReceiver(on: desk.lan[2], for: desk, identity: identity)
    try await watcher.waitForEvent("warning") { $0.description.contains("is not trusted") }
    #expect(phone.requests("prepare-upload").isEmpty)
    #expect(try await desk.run(["trust", "localsend:\(identity.fingerprint)", "--as", "phone"]).status == 0)
    try await watcher.waitForEvent("delivered")
    #expect(try phone.folder.text("note.txt") == "note")
  }
}
