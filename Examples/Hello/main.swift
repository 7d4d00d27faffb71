import Foundation
import Nearby

let name: String = CommandLine.arguments.dropFirst().first ?? "someone"
try await Node.run(.init(service: ServiceType("hello"), name: name, identity: .generate())) { node in
  let session: Session = node.makeSession()
  try await node.advertise()
  Task { for await invitation in node.invitations { invitation.accept(into: session) } }
  Task { for await message in session.messages { print(message.sender, try message.decode(String.self)) } }
  for try await case .found(let other) in node.browse() {
    if let peer = try? await session.invite(other) { try await session.send(encoding: "waves", to: [peer]) }
  }
}
