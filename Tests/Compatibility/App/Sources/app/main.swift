import CSQLite
import CZlib
import Platform
import TestSupport
import Wire

expect([Platform.owner, TestSupport.owner, Wire.owner].allSatisfy { $0 == "the app" })
try await useRelease0f03546(in: CommandLine.arguments[1])
try await useRelease01d1566()
