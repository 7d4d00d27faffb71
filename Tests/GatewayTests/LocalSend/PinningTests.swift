import FerryHome
import FerryKit
import FerryTestSupport
import Nearby
import NearbyPlatform
import NearbyPlatformHTTP
import Testing

@testable import FerryGateways

struct PinningTests {
  private struct Witness: HTTPHandler {
    let callers = Locked<[Fingerprint?]>([])

    func handle(_ request: HTTPRequest) -> HTTPAction {
      callers.withLock { $0.append(request.clientCertificate.map(Fingerprint.init(certificate:))) }
      return .respond(HTTPResponse(status: 307, headers: ["Location": "/elsewhere"]))
    }

    func response(for error: any Error) -> HTTPResponse { HTTPResponse(status: 500) }
  }

  @Test func onlyThePinnedServerSeesARequestAndItCannotRedirect() async throws {
    try requireLab()
    let homes = try Scratch()
    let phone = try LocalSendIdentity(Settings(home: homes.localPath("phone"), name: "phone"))
    let desk = try LocalSendIdentity(Settings(home: homes.localPath("desk"), name: "desk"))
    let witness = Witness()
    let server = try HTTPServer(credentials: phone.pem, handler: witness)
    defer { server.stop() }
    let listeners = PortListeners(interfaces: ["lo"], admit: server.adopt)
    let port = try await listeners.open(on: 0)
    func upload(pinning fingerprint: Fingerprint) async throws -> Int {
      try await RemoteDevice(
        at: Address(host: "127.0.0.1", port: port), pinning: fingerprint, as: desk
      )
      .upload(.bytes([1], type: "a/b"), session: "s", file: "f", token: "t").status
    }

    let failure = await #expect(throws: HTTPFailure.self) { try await upload(pinning: desk.fingerprint) }
    #expect(failure?.kind == .wrongCertificate)
    #expect(witness.callers.withLock { $0 } == [])
    #expect(try await upload(pinning: phone.fingerprint) == 307)
    #expect(witness.callers.withLock { $0 } == [desk.fingerprint])
    await listeners.close()
  }
}
