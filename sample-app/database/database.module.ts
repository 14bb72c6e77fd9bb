import { Global, Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { EmbeddedPostgres } from './embedded-postgres.js';

// Nest shuts global modules down last, so the embedded server outlives its clients.
@Global()
@Module({ providers: [EmbeddedPostgres], exports: [EmbeddedPostgres] })
class EmbeddedPostgresModule {}

@Module({
  imports: [
    EmbeddedPostgresModule,
    TypeOrmModule.forRootAsync({
      inject: [EmbeddedPostgres],
      useFactory: async (embedded: EmbeddedPostgres) => ({
        type: 'postgres',
        url: process.env.DATABASE_URL || (await embedded.start()),
        autoLoadEntities: true,
        // A real app would use migrations. The queue looks after its own tables either way.
        synchronize: true,
      }),
    }),
  ],
})
export class DatabaseModule {}
